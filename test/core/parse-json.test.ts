import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { compareNumber } from 'lossless-json';
import { describe, expect, test } from 'vitest';
import { parseJson } from '../../lib/index.ts';

fc.configureGlobal({ seed: 20_260_101, numRuns: 500 });

/** java-bodies/write.sh wrote the file. Gives each library's name and its text for one sample. */
function written(sample: string): string[][] {
  const rows = readFileSync(new URL('java-bodies/bodies.tsv', import.meta.url), 'utf8').split('\n');
  const found = rows.map((row) => row.split('\t')).filter(([name]) => name === sample);
  if (found.length === 0) throw new Error(`There is no sample "${sample}".`);
  return found.map(([, ...libraryAndText]) => libraryAndText);
}
const writtenBy = (library: string, sample: string) => Object.fromEntries(written(sample))[library];

const jsonNumber = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?([eE][+-]?\d{1,3})?$/);
/** Text that looks like what is rewritten outside of strings. */
const lookalike = fc.string({ unit: fc.constantFrom('"', '\\', '{', '[', '1:', '12345678901234567890', '$ref', '单') });

describe('numbers', () => {
  test.each([
    '99999999999999.99',
    '1790123456789012345.00',
    '1790123456789012200',
    '9007199254740992',
    '-9007199254740993',
    '0.1000000000000000055',
    '1.2345678901234567891E-8',
    '1e400',
    '1e-400',
    '1.23456e-322',
  ])('%s, which a double would change, is a string', (digits) => {
    expect([parseJson(digits), parseJson(`{"a": [${digits} ]}`)]).toEqual([digits, { a: [digits] }]);
  });

  test.each(['19.90', '-0', '9007199254740991', '-9007199254740991', '0.30000000000000004', '1.5E300', '0E-8'])(
    '%s is a number',
    (digits) => expect(parseJson(`[${digits}]`)).toEqual([Number(digits)]),
  );

  test('zeros at the end do not make a string', () => {
    expect(parseJson('19.900000000000000000')).toBe(19.9);
  });

  test('every number keeps its value, and with "text" its spelling', () => {
    fc.assert(
      fc.property(lookalike, jsonNumber, (note, digits) => {
        const text = `[${JSON.stringify(note)},${digits}]`;
        const [sameNote, number] = parseJson(text);
        expect([sameNote, compareNumber(String(number), digits)]).toEqual([note, 0]);
        expect(parseJson(text, { numbers: 'text' })).toEqual([note, digits]);
      }),
    );
  });

  test('in a long body too, numbers that round to the same double stay apart', () => {
    const alike = [
      '1000000000000000000',
      '1000000000000000001',
      '1000000000000000001.0',
      '1e18',
      '0.1E+19',
      '10000000000000000000E-1',
    ];
    const number = fc.oneof(
      fc.constantFrom(...alike, '-1000000000000000001', '0.1', '0.1000000000000000055'),
      jsonNumber,
    );
    const field = fc.tuple(fc.constantFrom('"a"', '"b"', '"7"', '5', '"__proto__"'), number, fc.boolean());
    fc.assert(
      fc.property(fc.array(field, { maxLength: 5 }), (fields) => {
        const text = (spell) =>
          `{${fields.map(([name, n, inList]) => `${name}:${inList ? `[${spell(n)}]` : spell(n)}`)}}`;
        const oneByOne = JSON.parse(text((n) => JSON.stringify(parseJson(n))).replace(/([{,])5:/g, '$1"5":'));
        expect(JSON.stringify(parseJson(text(String) + ' '.repeat(3_000)))).toBe(JSON.stringify(oneByOne));
      }),
      { numRuns: 2_000 },
    );
  });

  test('long numbers are found before, between and after long strings, and never in them', () => {
    const id = '12345678901234567890';
    const note = fc.tuple(lookalike, fc.constantFrom(0, 1_000)).map(([end, count]) => `,${id},`.repeat(count) + end);
    fc.assert(
      fc.property(fc.array(note, { maxLength: 4 }), fc.constantFrom(id, `0.${id}`), (notes, digits) => {
        const text = `[${[digits, ...notes.flatMap((each) => [JSON.stringify(each), digits])]}]`;
        expect(parseJson(text)).toEqual([digits, ...notes.flatMap((each) => [each, digits])]);
      }),
      { numRuns: 200 },
    );
  });

  test('thousands of long IDs in one body stay apart', () => {
    const ids = Array.from({ length: 10_000 }, (_, at) => String(2n ** 62n + BigInt(at)));
    expect(parseJson(`[${ids}]`)).toEqual(ids);
  });

  test('a wrong call is refused, and not read as the default', () => {
    expect(() => parseJson('1', { numbers: 'string' })).toThrow('Use "exact" or "text"');
    expect(() => parseJson(Buffer.from('1'))).toThrow('TextDecoder');
  });
});

describe('JSON', () => {
  test('all else reads as JSON.parse reads it', () => {
    const leaf = fc.oneof(lookalike, fc.double({ min: -1e15, max: 1e15, noNaN: true }), fc.boolean());
    const value = fc.dictionary(lookalike, fc.oneof(leaf, fc.array(leaf), fc.dictionary(fc.string(), leaf)));
    fc.assert(
      fc.property(value, fc.nat(2), (data, indent) => {
        const text = JSON.stringify(data, null, indent);
        expect(parseJson(text)).toEqual(JSON.parse(text));
      }),
    );
  });

  test('nothing that JSON.parse refuses is read, apart from bare numbers as keys', () => {
    const unit = fc.constantFrom(...'[]",\\-+.eE01 /', '12345678901234567890', 'true');
    const reads = (parse: () => unknown) => {
      try {
        return [parse()].length > 0;
      } catch {
        return false;
      }
    };
    fc.assert(
      fc.property(fc.string({ unit, maxLength: 7 }), fc.constantFrom('exact', 'text'), (text, numbers) => {
        expect(reads(() => parseJson(`[${text}]`, { numbers }))).toBe(reads(() => JSON.parse(`[${text}]`)));
      }),
      { numRuns: 5_000 },
    );
  });

  test.each(['{a:1}', "{'a':1}", '{"a":1,}', '{01:2}', '{1-2:3}', '{untrue:1}', '[1:2]', '{"a":NaN}', '{1:2}x', ''])(
    '%s is not repaired',
    (text) => expect(() => parseJson(text)).toThrow(SyntaxError),
  );

  test('a body that is cut off anywhere is refused', () => {
    const text = writtenBy('fastjson 1', 'shared under other keys');
    for (let end = 0; end < text.length; end++) expect(() => parseJson(text.slice(0, end))).toThrow(SyntaxError);
  });

  test('an error gives the position in the text as it was sent', () => {
    const text = '{1:12345678901234567890,2 :3 "x":4,5:6}';
    expect(() => parseJson(text)).toThrow(new RegExp(`at position ${text.indexOf('"x"')}$`));
  });

  test('1,000 levels are read, and one more is refused by name', () => {
    const nested = (pairs: number) => `${'[{"[":'.repeat(pairs)}1${'}]'.repeat(pairs)}`;
    expect(JSON.stringify(parseJson(nested(500)))).toBe(nested(500));
    expect(() => parseJson(`[${nested(500)}]`)).toThrow('nested more than 1000 levels deep');
  });

  test.each(['{"admin":true}', '{"$ref":"$.role"}'])('a field named __proto__ with %s is data', (value) => {
    const parsed = parseJson(`{"role":{"admin":true},1:2,"__proto__":${value}}`);
    expect(Object.getPrototypeOf(parsed)).toBe(Object.prototype);
    expect(Object.getOwnPropertyDescriptor(parsed, '__proto__').value).toEqual({ admin: true });
  });
});

describe('references', () => {
  test.each(['#/$defs/line', '#', 'line.json', '../line.json', '@type', '$defs', ''])('"%s" is data', ($ref) => {
    expect(parseJson(JSON.stringify({ a: { $ref } }))).toEqual({ a: { $ref } });
  });

  test('an object with more than $ref is data', () => {
    expect(parseJson('{"a":{"$ref":"$","b":1}}')).toEqual({ a: { $ref: '$', b: 1 } });
  });

  test.each(['$.none', '$.list[1]', '$.list.length', '$.__proto__', '$.constructor', '$.list[', '$.a', '$.a.b'])(
    '%s leads nowhere, and is refused by name',
    ($ref) =>
      expect(() => parseJson(JSON.stringify({ list: [{}], a: { $ref } }))).toThrow(`"${$ref}" leads to nothing`),
  );

  test('a path may lead forwards, and through another reference', () => {
    const { a, c } = parseJson('{"a":{"$ref":"$.b.x"},"b":{"$ref":"$.c"},"c":{"x":[1]}}');
    expect(a).toBe(c.x);
  });
});

describe('what Java libraries wrote', () => {
  test.each(written('numbers'))('numbers by %s', (_, text) => {
    expect(parseJson(text)).toEqual({
      amount: '99999999999999.99',
      price: 19.9,
      round: '1790123456789012345.00',
      rate: '1.2345678901234567891E-8',
      stripped: 1_000,
      zero: 0,
      wide: '1180591620717411303424',
      id: '9223372036854775807',
      least: '-9223372036854775808',
      millis: 1_790_000_000_000,
      sum: 0.1 + 0.2,
      large: 1.5e300,
      ratio: 0.1,
    });
    expect(parseJson(text, { numbers: 'text' })).toMatchObject({ price: '19.90', stripped: '1E+3' });
  });

  // Gson writes plain JSON with everything spelled out, so it says what the others mean.
  const samples = ['number keys', 'shared field', 'shared in lists', 'JSON Schema'];
  describe.each([...samples, 'shared under text keys', 'shared under other keys'])('%s', (sample) => {
    test.each(written(sample))('by %s', (_, text) => {
      const withoutNulls = (value: unknown) => JSON.parse(JSON.stringify(value), (_, field) => field ?? undefined);
      expect(withoutNulls(parseJson(text))).toEqual(withoutNulls(JSON.parse(writtenBy('Gson', sample))));
    });
  });

  test.each(written('cycles'))('cycles by %s lead back to the same objects', (_, text) => {
    const root = parseJson(text);
    const { order, parent } = root;
    expect(order.lines[0].order).toBe(order);
    expect(parent.child.parent).toBe(parent);
    expect(parent.child.root).toBe(root);
    expect(parent.list[0]).toBe(parent.list);
    expect(parent.list[1]).toBe(parent);
  });

  test('fastjson 1 writes @ for an object that holds itself', () => {
    const { order } = parseJson(writtenBy('fastjson 1', 'cycles'));
    expect(order.self).toBe(order);
    expect(order.lines[0].siblings[0]).toBe(order.lines[0]);
  });

  test.each(written('shared under null and true'))('keys that are bare words, by %s, are read', (_, text) => {
    const [atNull, atTrue] = [{ city: 'at null' }, { city: 'at true' }];
    expect(parseJson(text)).toEqual({ byKey: { null: atNull, true: atTrue }, again: [atNull, atTrue] });
  });

  test('such a word in a string stays as it is', () => {
    expect(parseJson('{false:"true: yes",1:true}')).toEqual({ false: 'true: yes', 1: true });
  });
});
