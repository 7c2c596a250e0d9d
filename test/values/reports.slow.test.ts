import { readFileSync } from 'node:fs';
import { NumberValue } from '@aws-sdk/lib-dynamodb';
import { parse } from 'csv-parse/sync';
import { consumer, PermanentError } from 'splashdown';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { createLog } from '../../lib/aws/log.ts';
import { changedRows } from '../../lib/cli/changed-rows.ts';
import { indentJson } from '../../lib/console/page/indent-json.ts';
import { systemClock } from '../../lib/core/clock.ts';
import { startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { ALL, named, startOperator } from '../operations/operator.ts';
import { LAYOUT, startProducerRig } from '../producer/producer-rig.ts';
import { runCli, temporaryFolder } from '../support/cli.ts';
import settings from '../support/project/splashdown.config.ts';
import { SETTINGS } from '../support/project-files.ts';
import { invokeInProject as invoke } from '../support/test-project.ts';
import { cycle } from './samples.ts';

const LONG = '12345678901234567.25';

/** It takes the body as text, so what is tested is the way there and back. */
const echo = (handle) =>
  consumer({ group: 'echo', topic: 'T', decode: 'text', uses: { orders: 'write' } }).on('*', z.string(), {
    key: () => 'A1',
    handle,
  });

test('splashdown invoke shows every digit, to a person and with --json', async () => {
  const cwd = await temporaryFolder({
    'splashdown.config.ts': SETTINGS,
    'functions/consumers/exact.ts': `import { NumberValue } from '@aws-sdk/lib-dynamodb';
      import { consumer } from 'splashdown';
      import * as z from 'zod';
      export default consumer({ group: 'exact', topic: 'T', uses: { seen: 'write' } }).on('*', z.string(), {
        key: () => 'A1',
        handle(amount, { tx, tables }) {
          tx.put({ TableName: tables.seen, Item: { id: 'A1', amount: NumberValue.from(amount), long: 2n ** 63n } });
        },
      });`,
  });
  const args = ['invoke', 'exact', '--data', `"${LONG}"`];

  expect((await runCli(args, { cwd })).stdout).toContain(`+ id "A1", amount ${LONG}, long 9223372036854775808\n`);
  const { stdout } = await runCli([...args, '--json'], { cwd });
  expect(stdout).toMatch(/"amount": 12345678901234567\.25\b/);
  expect(stdout).toMatch(/"long": 9223372036854775808\b/);
});

test('the consumer of docs/values.md adds and republishes a BigDecimal and a long', async () => {
  const [, source] = readFileSync('docs/values.md', 'utf8').match(/^```ts\n(.*?)^```$/ms);
  const root = await temporaryFolder({
    'splashdown.config.ts': `export default ${JSON.stringify(settings)};`,
    'functions/consumers/balances.ts': source,
  });
  const messages = [
    { body: '{"paymentId":1790123456789012345,"userId":"u1","amount":99999999999999.99}' },
    { body: '{"paymentId":7,"userId":"u1","amount":0.02}' },
  ];
  const { tables, published } = await invoke('balances', { root, messages });

  expect(String(tables.accounts[0].balance)).toBe('100000000000000.01');
  expect(published.map(({ body }) => body).sort()).toEqual([
    '{"paymentId":1790123456789012345,"amount":99999999999999.99}',
    '{"paymentId":7,"amount":0.02}',
  ]);
});

test('splashdown send passes each value on as it was written', async () => {
  const broker = await startEmbeddedBroker(LAYOUT);
  onTestFinished(() => broker.stop());
  const { read } = await startProducerRig(broker.endpoint);
  const bodies = ['{"b":19.90,"1":1790123456789012345}', `{"bySku":{501:${LONG}}}`];
  await runCli(['send', 'ORDERS', '--broker', broker.endpoint], { input: `[${bodies}]` });

  expect((await read('ORDERS', 2)).map(({ text }) => text).sort()).toEqual(bodies);
});

test('a change in the last digit is a changed row, as is a new null', () => {
  const keys = { partitionKey: { name: 'id', type: 'string' } } as const;
  const before = { id: 'A1', total: NumberValue.from('99999999999999.98') };
  const after = { id: 'A1', total: NumberValue.from('99999999999999.99'), constructor: null };
  expect(changedRows(keys, [before], [after])).toEqual([
    '~ id "A1", constructor (none) → null, total 99999999999999.98 → 99999999999999.99',
  ]);
});

test('splashdown/testing takes and gives every digit, in messages, rows and logs', async () => {
  const exact = { amount: NumberValue.from(LONG), long: 2n ** 63n };
  const target = echo((text, { log }) => log.info(text, exact));
  const rows = { orders: [{ orderId: 'A1', ...exact }] };

  for (const input of [{ data: exact }, { messages: [{ body: exact }] }]) {
    const { tables, logs } = await invoke(target, { ...input, rows });
    expect(tables.orders).toEqual(rows.orders);
    const message = `{"amount":${LONG},"long":9223372036854775808}`;
    expect(logs).toContainEqual(expect.objectContaining({ message, amount: LONG, long: '9223372036854775808' }));
  }
  await expect(invoke(target, { data: [{}, { amount: Number.NaN }] })).rejects.toThrow('data[1].amount is NaN');
});

test('a ticket, its exports and its edit keep the body as it was written', async () => {
  const [sent, edited] = ['1.10', '99999999999999.990'].map((n) => `{"id":1790123456789012345,"by":{501:${n}}}`);
  const target = echo((text, { tx, tables }) => {
    if (text === sent) throw new PermanentError('no');
    tx.put({ TableName: tables.orders, Item: { orderId: 'A1', text } });
  });
  const { operations, send, settle, replay, tables } = await startOperator([target]);
  const ticket = { group: 'echo', id: (await send('X', sent)).id };
  await settle();
  await operations.edit(ticket, { text: edited });
  const exported = async (format) => {
    let text = '';
    for await (const piece of operations.export(ALL, format)) text += piece;
    return text;
  };

  expect(await operations.show(ticket)).toMatchObject({ body: { text: sent }, editedBody: { text: edited } });
  expect(JSON.parse(await exported('ndjson')).body).toBe(edited);
  expect(parse(await exported('csv'), { bom: true, columns: true })).toMatchObject([{ body: edited }]);
  await replay({ selection: named(ticket) });
  expect((await tables()).orders).toEqual([{ orderId: 'A1', text: edited }]);
});

test.each([
  ['{"b":1.10,"2":[1790123456789012345,{}]}', '{\n  "b": 1.10,\n  "2": [\n    1790123456789012345,\n    {}\n  ]\n}'],
  ['{501:"a, \\"b\\": [",501:1E+3}', '{\n  501: "a, \\"b\\": [",\n  501: 1E+3\n}'],
  ['{true:1,null:2}', '{\n  true: 1,\n  null: 2\n}'],
  ['{"cut":"off', '{"cut":"off'],
  ['plain, text', 'plain, text'],
  [`${'['.repeat(500)}${']'.repeat(500)}`, `${'['.repeat(500)}${']'.repeat(500)}`],
])('the console changes only the space in a body: %#', (body, shown) => {
  expect(indentJson(body, 10_000)).toBe(shown);
});

test('a log line loses nothing, and never throws', () => {
  const lines = [];
  const loop = new Set();
  const circular = expect.stringContaining('Circular');
  createLog((line) => lines.push(JSON.parse(line)), systemClock).info('seen', {
    numbers: [7n, 2n ** 63n, NumberValue.from('19.90'), NumberValue.from(LONG), Number.NaN],
    collections: [new Set(['a']), new Map([['a', 1]]), new Map([[1, 2]])],
    at: new Date(0),
    error: new Error('outer', { cause: new Error('inner') }),
    cycles: [cycle(), loop.add(loop)],
    broken: {
      get field() {
        throw new Error('no');
      },
    },
  });
  expect(lines).toMatchObject([
    {
      numbers: [7, '9223372036854775808', 19.9, LONG, 'NaN'],
      collections: [['a'], { a: 1 }, [[1, 2]]],
      at: '1970-01-01T00:00:00.000Z',
      error: { message: 'outer: inner' },
      cycles: [{ self: circular }, [circular]],
      broken: '[Cannot be logged: no]',
    },
  ]);
});
