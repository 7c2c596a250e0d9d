import { consumer, PermanentError } from 'splashdown';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { temporaryFolder } from '../support/cli.ts';
import { SETTINGS } from '../support/project-files.ts';
import { invokeInProject as invoke } from '../support/test-project.ts';

const Payload = z.object({ id: z.string() });
const define = (options, handlers) =>
  consumer({ group: 'trial', topic: 'TOPIC', ...options }).on('SEEN', Payload, { key: ({ id }) => id, ...handlers });

test('a consumer that the test made runs with its secrets and environment, which is then put back', async () => {
  const target = define(
    { environment: { TRIAL_A: 'file', TRIAL_B: 'file' }, secrets: { token: 'shop/token' } },
    {
      handle: async (_, { log, secret }) =>
        log.info(`${process.env.TRIAL_A} ${process.env.TRIAL_B} ${await secret('token')}`),
    },
  );
  const options = { data: { id: 'A1' }, environment: { TRIAL_B: 'test' }, secrets: { 'shop/token': 'sesame' } };

  expect((await invoke(target, options)).logs).toContainEqual(expect.objectContaining({ message: 'file test sesame' }));
  expect([process.env.TRIAL_A, process.env.TRIAL_B]).toEqual([undefined, undefined]);
});

test('a file can read its environment as it is imported, and decode text', async () => {
  const root = await temporaryFolder({
    'splashdown.config.ts': SETTINGS,
    'functions/consumers/a.ts': `import { consumer } from 'splashdown';
      import * as z from 'zod';
      const prefix = process.env.TRIAL_PREFIX;
      export default consumer({ group: 'a', topic: 'T', decode: 'text', environment: { TRIAL_PREFIX: 'key-' } })
        .on('*', z.string(), { key: (text) => prefix + text, handle() {} });`,
  });

  expect((await invoke('a', { root, data: 'plain' })).messages).toMatchObject([
    { key: 'key-plain', outcome: 'handled' },
  ]);
});

test('a message parked behind a ticket has its key, and a compensation is no attempt', async () => {
  const handle = () => {
    throw new PermanentError('refused');
  };
  const messages = ['A1', 'A2'].map((id) => ({ body: { id }, orderKey: 'same' }));
  const run = await invoke(define({ ordered: true }, { handle, compensate() {} }), { messages });

  expect(run.messages).toEqual([
    { tag: 'SEEN', key: 'A1', outcome: 'dead-letter', attempts: [{ at: 0, error: 'refused' }] },
    { tag: 'SEEN', key: 'A2', outcome: 'parked', attempts: [] },
  ]);
  expect(run.tickets).toEqual([{ key: 'A1', reason: 'permanent', error: 'refused', compensation: 'done' }]);
});

test("calls are those of the consumer function alone: 'claim' makes one more for each message", async () => {
  const data = ['A1', 'A2', 'A3'].map((id) => ({ id }));
  const [claim, commit] = await Promise.all(
    ['claim', 'commit'].map((idempotency) => invoke(define({ idempotency }, { handle() {} }), { data })),
  );

  expect(claim.calls).toEqual({ dynamodb: commit.calls.dynamodb + 3, sqs: 0 });
});

test.each([
  [{ data: {}, rows: { acounts: [] } }, 'rows.acounts names no table'],
  [{}, 'either data or messages'],
  [{ data: 'x'.repeat(4 * 2 ** 20) }, 'RocketMQ takes at most 4 MiB'],
])('unusable options are refused: %#', async (options, message) => {
  await expect(invoke(define({}, { handle() {} }), options)).rejects.toThrow(message);
});

test('a write that a timer makes after the run is idle still shows as a ticket', async () => {
  const handle = (_, { tx, tables }) =>
    void setTimeout(() => tx.put({ TableName: tables.stock, Item: { sku: 'late' } }), 400);
  const run = await invoke(define({ uses: { stock: 'write' } }, { handle }), { data: { id: 'A1' } });

  expect(run.messages).toMatchObject([{ key: 'A1', outcome: 'incomplete' }]);
  expect(run.tickets).toMatchObject([{ key: 'A1', reason: 'incomplete', error: expect.stringContaining("'late'") }]);
});

test('a skipped message says why', async () => {
  const handle = (_, { tx, tables }) =>
    tx.check(
      { TableName: tables.stock, Key: { sku: 'none' }, ConditionExpression: 'attribute_exists(sku)' },
      { ifConditionFails: 'skip', because: 'No longer sold' },
    );
  const run = await invoke(define({ uses: { stock: 'read' } }, { handle }), { data: { id: 'A1' } });

  expect(run.messages).toMatchObject([{ outcome: 'handled', skipped: 'No longer sold' }]);
});

test('a message has its steps, and its ticket names those that nothing has made up for', async () => {
  const handle = async (_, { step }) => {
    await step('charge', () => ({ id: 'C1' }));
    await step('book', () => Promise.reject(new Error('full')));
  };
  const run = await invoke(define({ retry: { max: 1 } }, { handle }), { data: { id: 'A'.repeat(300) } });

  expect(run.messages[0].steps).toEqual([
    { name: 'charge', of: 'handle', state: 'done', calls: 1, result: { id: 'C1' } },
    { name: 'book', of: 'handle', state: 'unknown', calls: 2 },
  ]);
  expect(run.tickets).toMatchObject([{ uncompensatedSteps: ['charge', 'book'] }]);
});
