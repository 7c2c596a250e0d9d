import { randomBytes } from 'node:crypto';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { parseJson } from '../../lib/index.ts';
import type { Benchmark, Comparison } from './benchmark.ts';
import { HEAVY_BODIES } from './bodies/heavy-bodies.ts';
import { readInDefaultFunction } from './bodies/in-default-function.ts';

const ROUNDS = 201;
const CHARACTERS_PER_ROUND = 100_000;

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

const times = (count: number, partAt: (index: number) => string) =>
  Array.from({ length: count }, (_, at) => partAt(at));
const longId = (index: number) => String(1_790_123_456_789_012_345n + BigInt(index));

function order(lines: number, { id = '"order-1"', more = '' } = {}): string {
  const line = (at: number) => `{"sku":"sku-${at}","name":"Green tea, ${at} g","quantity":${at % 5},"price":${at}.90}`;
  const head = `"orderId":${id},"traceId":"9f8e77e1-12ae-4123-8e55-0123456789ab","createdAt":1790000000000,"paid":true`;
  return `{${head},"billTo":{"city":"宁波","street":"12 Harbour Road"},"items":[${times(lines, line)}]${more}}`;
}

const ORDINARY = {
  'An order of 1 KiB': order(12),
  'The same, indented': JSON.stringify(JSON.parse(order(12)), null, 2),
  'An order of 1 KiB with a long ID': order(12, { id: longId(0) }),
  'An order of 1.5 MiB': order(20_000),
  'An order of 1.5 MiB with a long ID': order(20_000, { id: longId(0) }),
  'Base64 of 1.5 MiB': JSON.stringify({ id: 'm1', pdf: randomBytes(1.125 * 2 ** 20).toString('base64') }),
};
const UNUSUAL = {
  'An order of 1 KiB with a reference': order(12, { more: ',"shipTo":{"$ref":"$.billTo"}' }),
  '1,000 lines, each with a long ID': `[${times(1_000, (at) => `{"id":${longId(at)},"name":"Green tea, ${at} g","price":${at}.90}`)}]`,
  '100,000 small integers': `[${times(100_000, String)}]`,
  '50,000 long IDs': `[${times(50_000, longId)}]`,
};

type Parse = (text: string) => unknown;

/** The two take turns, and the round with the median ratio counts, so that a busy machine favours neither. */
function microseconds(text: string, sides: [Parse, Parse]): number[] {
  const calls = Math.ceil(CHARACTERS_PER_ROUND / text.length);
  const rounds = Array.from({ length: ROUNDS }, () =>
    sides.map((parse) => {
      const start = performance.now();
      for (let call = 0; call < calls; call++) parse(text);
      return ((performance.now() - start) * 1_000) / calls;
    }),
  );
  return rounds.sort(([a, b], [c, d]) => a / b - c / d)[ROUNDS >> 1];
}

/** All that is allocated, garbage too, unless a collection comes in between. */
function kibibytes(text: string, parse: Parse): number {
  const calls = Math.ceil((10 * CHARACTERS_PER_ROUND) / text.length);
  const rounds = Array.from({ length: 5 }, () => {
    collectGarbage();
    const before = process.memoryUsage().heapUsed;
    const results = Array.from({ length: calls }, () => parse(text));
    return (process.memoryUsage().heapUsed - before) / results.length / 1_024;
  });
  return rounds.sort((a, b) => a - b)[2];
}

function compare([work, built]: [string, string], target?: Comparison['target']): Comparison[] {
  // Flat, as a decoded body is.
  const text = Buffer.from(built).toString();
  const plain: Parse = (json) => JSON.parse(json);
  const [ours, native] = microseconds(text, [parseJson, plain]);
  const name = 'JSON.parse';
  return [
    { work: `${work}: time`, unit: 'µs', measured: ours, against: { name, measured: native }, target },
    {
      work: `${work}: memory`,
      unit: 'KiB',
      measured: kibibytes(text, parseJson),
      against: { name, measured: kibibytes(text, plain) },
      target,
    },
  ];
}

export default (async () => {
  const comparisons = [
    ...Object.entries(ORDINARY).flatMap((body) => compare(body, { atMost: 1.5 })),
    ...Object.entries(UNUSUAL).flatMap((body) => compare(body)),
  ];
  for (const name of Object.keys(HEAVY_BODIES)) {
    const { bytes, peak, kept } = await readInDefaultFunction(name);
    const against = { name: 'the body', measured: bytes / 2 ** 20 };
    comparisons.push(
      { work: `Decode and schema, ${name}: peak`, unit: 'MiB', measured: peak / 2 ** 20, against },
      { work: `Decode and schema, ${name}: kept`, unit: 'MiB', measured: Math.max(0, kept) / 2 ** 20, against },
    );
  }
  return comparisons;
}) satisfies Benchmark;
