import { type Envelope, MAX_BODY_BYTES } from '../core/envelope.ts';

/** Runs the work on a message once the function has room for its body. `waited`: it had none at first. */
export type Admit = <Result>(envelope: Envelope, work: (waited: boolean) => Promise<Result>) => Promise<Result>;

/** The worst body keeps 25 times its size as a payload, and takes 80 times while it is parsed and checked. */
const MEMORY_PER_BODY_BYTE = 100;

/** Messages are admitted in the order in which they ask. One that is alone is admitted whatever its size. */
export function createBodyBudget(memoryMb: number): Admit {
  const budget = (memoryMb * 2 ** 20) / MEMORY_PER_BODY_BYTE;
  const waiting: { bytes: number; enter(): void }[] = [];
  let used = 0;
  const fits = (bytes: number): boolean => used === 0 || used + bytes <= budget;

  return async (envelope, work) => {
    const bytes = sizeOf(envelope);
    const waits = waiting.length > 0 || !fits(bytes);
    if (waits) await new Promise<void>((enter) => waiting.push({ bytes, enter }));
    else used += bytes;
    try {
      return await work(waits);
    } finally {
      used -= bytes;
      for (let next = waiting[0]; next && fits(next.bytes); next = waiting[0]) {
        used += next.bytes;
        waiting.shift()?.enter();
      }
    }
  };
}

function sizeOf({ body }: Envelope): number {
  if ('s3' in body) return body.bytes ?? MAX_BODY_BYTES;
  return 'text' in body ? body.text.length : body.base64.length;
}
