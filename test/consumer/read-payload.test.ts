import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { consumer, parseJson } from '../../lib/index.ts';
import { readPayload } from '../../lib/lambda/consumer/read-payload.ts';

/** The payload, or the ticket's text. */
async function read(schema, body, decode?) {
  const group = consumer({ group: 'g', topic: 'T', decode }).on('*', schema, { key: () => 'key', handle() {} });
  const bytes = Buffer.from(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  const reading = await readPayload(group, group.routes[0], { properties: {} }, bytes);
  return 'unreadable' in reading ? reading.unreadable.message : reading.payload;
}

const ref = ($ref: string) => ({ $ref });
const repeated = (count: number, value: unknown) => Array(count).fill(value);
const standard = (validate) => ({ '~standard': { version: 1, vendor: 'other', validate } });

describe('a schema that refuses a long number', () => {
  const ADVICE = /is the number 99999999999999\.99, which JavaScript would round.*z\.union\(\[z\.string\(\), z\.number/;
  const Amount = z.object({ amount: z.number() });

  test.each([
    ['a field', Amount, '{"amount":99999999999999.99}'],
    ['an element', z.array(Amount), '[{"amount":1},{"amount":99999999999999.99}]'],
    ['a union', z.object({ a: z.union([Amount, z.null()]) }), '{"a":{"amount":99999999999999.99}}'],
    ['the first of many', z.array(z.number()), `[${repeated(500, '99999999999999.99')}]`],
    ['another library', standard(() => ({ issues: [{ message: 'no', path: [{ key: 0 }] }] })), '[99999999999999.99]'],
  ])('gets the reason and what to write: %s', async (_, schema, body) => {
    expect(await read(schema, body)).toMatch(ADVICE);
  });

  test('takes every digit once it follows the advice', async () => {
    const schema = z.array(z.union([z.string(), z.number()]).transform(String));
    expect(await read(schema, '[99999999999999.99,19.90]')).toEqual(['99999999999999.99', '19.9']);
  });

  test.each(['"99999999999999.99"', '"12"'])('gets no advice when the producer wrote the string %s', async (text) => {
    expect(await read(Amount, `{"amount":${text}}`)).toMatch(/received string$/);
  });
});

describe('a reference to a parent', () => {
  const order = { id: 'A1', note: { text: 'hi' }, lines: repeated(2_000, { sku: 'tea', order: ref('$') }) };

  test('is harmless when the schema leaves it out, or takes only a part of it', async () => {
    const without = z.object({ lines: z.array(z.object({ sku: z.string() })) });
    const part = z.object({ lines: z.array(z.object({ order: z.object({ id: z.string() }) })) });
    expect(await read(without, order)).toEqual({ lines: repeated(2_000, { sku: 'tea' }) });
    expect(await read(part, order)).toEqual({ lines: repeated(2_000, { order: { id: 'A1' } }) });
  });

  const Order = z.object({ lines: z.array(z.object({ order: z.lazy(() => Order) })) });
  test.each([
    ['takes anything', z.unknown()],
    ['passes unknown fields on', z.looseObject({ id: z.string() })],
    ['is recursive', Order],
    ['puts it in a Map', z.any().transform((value) => new Map(Object.entries(value)))],
  ])('is refused by its place when the schema %s', async (_, schema) => {
    expect(await read(schema, order)).toMatch(/^The payload has a cycle: lines\.0\.order\S* leads back/);
  });

  test('does not let a schema go round and round', async () => {
    const around = (inner) => z.object({ lines: z.array(z.object({ order: inner })) });
    expect(await read(around(around(around(z.object({})))), order)).toMatch(/references repeat too much/);
  });

  test('leaves the handler plain data, on which the schema ran once', async () => {
    const schema = z.preprocess(
      (value) => {
        value.note.text += '!';
        return value;
      },
      z.object({ note: z.unknown(), lines: z.array(z.object({ sku: z.string() })).readonly() }),
    );
    expect(structuredClone(await read(schema, order)).note).toEqual({ text: 'hi!' });
  });
});

describe('references that multiply', () => {
  /** Nine levels of ten: a billion values in under 2 KiB. */
  const bomb = Object.fromEntries(
    Array.from({ length: 10 }, (_, level) => [`a${level}`, level ? repeated(10, ref(`$.a${level - 1}`)) : []]),
  );
  const lists = (levels: number) => z.array(levels ? lists(levels - 1) : z.unknown());
  const copy = (value) => value.map(copy);
  const forgiving = standard((value) => {
    try {
      return { value: copy(value.a9) };
    } catch {
      return { value: 'a fallback' };
    }
  });

  test.each([
    ['passes them on', z.unknown(), /would pass 16 MiB/],
    ['walks them', z.object({ a9: lists(9) }), /references repeat too much/],
    ['walks them in a transform', z.any().transform(async ({ a9 }) => copy(a9)), /references repeat too much/],
    ['hides its errors', forgiving, /references repeat too much/],
  ])('are refused when the schema %s', async (_, schema, reason) => {
    expect(await read(schema, bomb)).toMatch(reason);
    expect(await read(schema, bomb, (body) => parseJson(Buffer.from(body).toString()))).toMatch(reason);
  });

  test('are harmless when the schema leaves them out', async () => {
    expect(await read(z.object({ id: z.string() }), { ...bomb, id: 'A1' })).toEqual({ id: 'A1' });
  });

  test('do not make a schema check one long string without end', async () => {
    const body = { a: ['x'.repeat(2 ** 20)], all: repeated(100_000, ref('$.a')) };
    const schema = z.object({ all: z.array(z.array(z.string().regex(/^x+$/))) });
    expect(await read(schema, body)).toMatch(/references repeat too much/);
  });

  test('may fill 16 MiB, and not a byte more', async () => {
    const body = (padding: number) => [
      { 单: '单'.repeat(300_000), n: [1.5, null, {}] },
      ...repeated(17, ref('$[0]')),
      'x'.repeat(padding),
    ];
    const room = 16 * 2 ** 20 - Buffer.byteLength(JSON.stringify(parseJson(JSON.stringify(body(0)))));
    expect((await read(z.array(z.any()), body(room))).length).toBe(19);
    expect(await read(z.array(z.any()), body(room + 1))).toMatch(/would pass 16 MiB/);
  });

  test('cannot build a payload that is nested without end', async () => {
    const chain = Array.from({ length: 5_000 }, (_, at) => [at ? ref(`$[${at - 1}]`) : 0]);
    expect(await read(z.unknown(), chain)).toMatch(/nested more than 1000 levels/);
  });

  test('a large body without any is not limited, though a decoder made it from a small one', async () => {
    const body = gzipSync(JSON.stringify(repeated(400_000, 1)));
    const payload = await read(z.array(z.int()), body, (bytes) => parseJson(gunzipSync(bytes).toString()));
    expect(payload.length).toBe(400_000);
  });
});

describe('the limit on issues changes no verdict', () => {
  const numbers = repeated(5_000, 1);

  test('a later option of a union, or a fallback, still applies', async () => {
    const schema = z.object({
      union: z.union([z.array(z.string()), z.array(z.number())]),
      fallback: z.array(z.string()).catch([]),
      each: z.array(z.string().catch('?')),
    });
    expect(await read(schema, { union: numbers, fallback: numbers, each: numbers })).toEqual({
      union: numbers,
      fallback: [],
      each: repeated(5_000, '?'),
    });
  });

  test('a bad element is found after any number of good ones, and after a union has failed', async () => {
    const schema = z.object({ a: z.union([z.array(z.string()), z.array(z.number())]), b: z.array(z.int().positive()) });
    expect(await read(schema, { a: numbers, b: [...numbers, 0] })).toMatch(/schema: b\.5000: Too small[^;]*$/);
  });

  test('a refinement does not run on an element of the wrong type whose issue was dropped', async () => {
    const schema = z.array(z.string().min(1)).refine((all) => all.map((text) => text.trim()));
    expect(await read(schema, [...repeated(5_000, ''), null])).toMatch(/fails its schema: 0: Too small/);
  });

  test('an intersection still takes the keys that one side takes', async () => {
    const startingWith = (start: RegExp) => z.record(z.string().regex(start), z.int());
    const body = Object.fromEntries(numbers.map((one, at) => [`${at % 2 ? 'a' : 'b'}${at}`, one]));
    expect(await read(startingWith(/^a/).optional().and(startingWith(/^b/)), body)).toEqual(body);
  });

  test('an asynchronous schema still passes and fails', async () => {
    const schema = z.array(z.int().refine(async (number) => number > 0));
    expect(await read(schema, numbers)).toEqual(numbers);
    expect(await read(schema, repeated(5_000, 0))).toMatch(/fails its schema: 0: .*and more$/);
  });
});

test('an asynchronous transform that throws makes a ticket, and no unhandled rejection', async () => {
  const schema = z.string().transform(async (text) => BigInt(text));
  expect(await read(schema, '"ten"')).toBe('The schema threw: Cannot convert ten to a BigInt');
});
