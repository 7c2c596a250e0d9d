import type * as z from 'zod/mini';
import { parseJson } from '../../core/parse-json.ts';
import { BrokerError } from '../broker-error.ts';
import type { Frame } from './frames.ts';

/** An answer's body, which fastjson wrote. */
export function bodyOf<Body>(answer: Frame, schema: z.ZodMiniType<Body>, what: string): Body {
  try {
    return schema.parse(parseJson(answer.body.toString()));
  } catch (cause) {
    throw new BrokerError('failed', `RocketMQ sent ${what} that cannot be read.`, { cause });
  }
}

export function offsetIn({ fields }: Frame, name: string): number {
  const text = fields[name] ?? '';
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new BrokerError('failed', `The broker sent an answer whose ${name} is no offset.`);
}

export const jsonBody = (value: object): Buffer => Buffer.from(JSON.stringify(value));
