import type { StandardSchemaV1 } from '@standard-schema/spec';
import * as z from 'zod';
import { MAX_BODY_BYTES } from '../../../lib/core/envelope.ts';

export interface HeavyBody {
  text(): string;
  schema: StandardSchemaV1;
}

/** As many parts as fit RocketMQ's limit. */
function filled(open: string, partAt: (index: number) => string, close: string): () => string {
  return () => {
    const bytes = Buffer.alloc(MAX_BODY_BYTES);
    let end = bytes.write(open);
    for (let index = 0; end < MAX_BODY_BYTES - 2_500; index++) {
      end += bytes.write(`${index ? ',' : ''}${partAt(index)}`, end);
    }
    return bytes.toString('utf8', 0, end + bytes.write(close, end));
  };
}

const list = (part: string, first = '') => filled(`{${first}"items":[`, () => part, ']}');
const map = (value: string) => filled('{"items":{', (index) => `"_${index.toString(36)}":${value}`, '}}');
const items = (schema: z.ZodType) => z.object({ items: schema });
const Line = z.object({ sku: z.string(), name: z.string(), quantity: z.int(), price: z.number() });
const Empty = z.object({});
const NestedLists = z.int().array().array().array().array().array().array().array().array().array();

/** Like most libraries, it keeps every issue with its path and text. */
const otherLibrary: StandardSchemaV1 = {
  '~standard': {
    version: 1,
    vendor: 'other',
    validate: (value) => ({
      issues: value.items.flatMap((item, key) =>
        ['sku', 'name', 'price']
          .filter((name) => item[name] === undefined)
          .map((name) => ({ message: `${name} is missing`, path: ['items', { key }, { key: name }] })),
      ),
    }),
  },
};

/** Each is as costly as its kind can be. All but the small one have 4 MiB. */
export const HEAVY_BODIES: Record<string, HeavyBody> = {
  'one long string': {
    text: () => JSON.stringify({ items: `单${'x'.repeat(MAX_BODY_BYTES - 20)}` }),
    schema: items(z.string()),
  },
  'order lines': {
    text: filled('{"items":[', (at) => `{"sku":"sku-${at}","name":"绿茶 ${at}","quantity":2,"price":19.90}`, ']}'),
    schema: items(z.array(Line)),
  },
  'long IDs': {
    text: filled('{"items":[', (at) => String(2n ** 62n + BigInt(at)), ']}'),
    schema: items(z.array(z.string())),
  },
  'bare keys': {
    text: filled('{"items":{', (at) => `${at * 7}:1`, '}}'),
    schema: items(z.record(z.string(), z.int())),
  },
  'empty objects': { text: list('{}'), schema: items(z.array(Empty)) },
  'nested lists': {
    text: list('[[[[[[[[0]]]]]]]]'),
    schema: items(NestedLists),
  },
  'nested lists and a reference': {
    text: list('[[[[[[[[0]]]]]]]]', '"self":{"$ref":"@"},'),
    schema: items(NestedLists),
  },
  'nested lists, read twice': {
    text: list('[[[[[[[[0]]]]]]]]', '"again":{"$ref":"$.items"},'),
    schema: z.object({ items: NestedLists, again: NestedLists }),
  },
  'a small body, repeated up to the limit': {
    text: () => JSON.stringify({ a: Array(500).fill({}), items: Array(490).fill({ $ref: '$.a' }) }),
    schema: items(z.array(z.array(Empty))),
  },
  'lists without end': {
    text: () => '['.repeat(MAX_BODY_BYTES / 2) + ']'.repeat(MAX_BODY_BYTES / 2),
    schema: z.unknown(),
  },
  references: { text: list('{"$ref":"$.a"}', '"a":{},'), schema: items(z.array(Empty)) },
  'elements that lack every field': { text: list('{}'), schema: items(z.array(Line)) },
  'elements out of range': { text: list('0'), schema: items(z.array(z.int().positive())) },
  'bad values in a record': { text: map('{}'), schema: items(z.record(z.string(), Line)) },
  'bad elements in a union': {
    text: list('0'),
    schema: z.lazy(() => items(z.union([z.array(z.string()), z.array(z.int().positive())]).optional())),
  },
  'bad lists in many unions': {
    text: list(`[${Array(900).fill(0)}]`),
    schema: items(z.array(z.union([z.array(z.string()), z.array(z.boolean())]))),
  },
  'bad elements and another library': { text: list('{}'), schema: otherLibrary },
};
