import { MAX_BODY_BYTES, type StoredBody } from '../../core/envelope.ts';

/** Runs work once there is room for this much memory. `waited`: there was none at first. */
type Room = <Result>(memory: number, work: (waited: boolean) => Promise<Result>) => Promise<Result>;

type Waiting = (wait: Promise<void>) => Promise<void>;

/** A message takes room for its bytes, and then, once they show what it needs, for its payload. */
export interface BodyBudget {
  forBytes: Room;
  forPayload: Room;
}

/** The worst body keeps 25 times its size as a payload, and takes 80 times while it is parsed and checked. */
const MEMORY_PER_BODY_BYTE = 100;
const BYTES_SHARE = 1 / 8;
const SPARSE_KEY = /\{\s*"?(\d{1,4})"?\s*:/g;
const MEMORY_PER_SLOT = 24;

/** `whileWaiting` wraps each wait for room. */
export function createBodyBudget(memoryMb: number, whileWaiting: Waiting = (wait) => wait): BodyBudget {
  const memory = memoryMb * 2 ** 20;
  return { forBytes: createRoom(memory * BYTES_SHARE, whileWaiting), forPayload: createRoom(memory, whileWaiting) };
}

export function memoryOfBytes(body: StoredBody): number {
  if ('s3' in body) return MAX_BODY_BYTES;
  return 'text' in body ? body.text.length : body.base64.length;
}

export function memoryOfPayload(bytes: Uint8Array): number {
  return bytes.length * MEMORY_PER_BODY_BYTE + memoryOfSparseKeys(bytes);
}

/** When a schema copies `{"501":2}`, V8 gives the copy a slot for each number up to its key, and some to spare. */
export function memoryOfSparseKeys({ buffer, byteOffset, length }: Uint8Array): number {
  let slots = 0;
  for (const [, key] of Buffer.from(buffer, byteOffset, length).toString('latin1').matchAll(SPARSE_KEY))
    slots += Number(key);
  return slots * MEMORY_PER_SLOT;
}

/** Work is admitted in the order in which it asks. What is alone is admitted whatever it needs. */
function createRoom(size: number, whileWaiting: Waiting): Room {
  const waiting: { memory: number; enter(): void }[] = [];
  let [used, inside] = [0, 0];
  const fits = (memory: number): boolean => inside === 0 || used + memory <= size;
  const take = (memory: number): void => {
    used += memory;
    inside++;
  };

  return async (memory, work) => {
    const waits = waiting.length > 0 || !fits(memory);
    if (waits) await whileWaiting(new Promise<void>((enter) => waiting.push({ memory, enter })));
    else take(memory);
    try {
      return await work(waits);
    } finally {
      used -= memory;
      inside--;
      for (let next = waiting[0]; next && fits(next.memory); next = waiting[0]) {
        take(next.memory);
        waiting.shift()?.enter();
      }
    }
  };
}
