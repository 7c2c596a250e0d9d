import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Lambda } from '@aws-sdk/client-lambda';
import { SQS } from '@aws-sdk/client-sqs';
import { afterAll, expect, test } from 'vitest';
import { type BackEnd, type Differences, refusal, useBackEnd } from './aws-back-end.ts';
import { openRedrivenQueue } from './sqs-contract.ts';

export const FUNCTION = {
  name: 'contract',
  timeout: 3,
  file: fileURLToPath(new URL('lambda-function.cjs', import.meta.url)),
};

export const BATCH_DELETED = { delivered: ['a', 'b'], dead: [] };
export const BATCH_FAILED = { delivered: ['a', 'a', 'b', 'b'], dead: ['a', 'b'] };

/** Has FUNCTION, and delivers while time passes. */
export interface LambdaBackEnd extends BackEnd {
  mapQueue(queue: { QueueName: string; arn: string }, batchSize: number): Promise<void>;
}

export function lambdaContract(start: () => Promise<LambdaBackEnd>, differences: Differences = {}): void {
  let backEnd: LambdaBackEnd;
  let sqs: SQS;
  let lambda: Lambda;
  let folder: string;
  const { compare } = useBackEnd(start, differences, (started) => {
    backEnd = started;
    sqs = new SQS(started.aws);
    lambda = new Lambda(started.aws);
    folder = mkdtempSync(join(tmpdir(), 'splashdown-contract-'));
  });
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  /** The orders are queued before the mapping exists, so that they share batches. A message has two deliveries. */
  async function mapped(orders, { batchSize = 10, fifo = false } = {}) {
    const journal = join(folder, randomUUID());
    const type = fifo ? { FifoQueue: 'true', ContentBasedDeduplication: 'true' } : {};
    const queue = await openRedrivenQueue(sqs, 2, { VisibilityTimeout: String(FUNCTION.timeout), ...type });
    const send = (order) => queue.send(JSON.stringify({ journal, ...order }), fifo ? { MessageGroupId: 'g' } : {});
    for (const order of orders) await send(order);
    await backEnd.mapQueue(queue, batchSize);
    const nameIn = (body) => JSON.parse(body).name;
    return {
      arn: queue.arn,
      send,
      async drained() {
        do await backEnd.pass(1);
        while (await holdsAny(queue));
        const records = readFileSync(journal, 'utf8')
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line));
        const batches = records.map((batch) => batch.map(({ body }) => nameIn(body)));
        return { records, batches, dead: (await queue.deadLetters.bodies()).map(nameIn).sort() };
      },
      waiting: () => holdsAny(queue),
    };
  }

  async function holdsAny(queue) {
    const counts = await queue.attributes();
    return counts.ApproximateNumberOfMessages !== '0' || counts.ApproximateNumberOfMessagesNotVisible !== '0';
  }

  const run = async (orders, options = {}) => (await mapped(orders, options)).drained();

  test('a record describes its message and queue', async () => {
    const { arn, drained } = await mapped([{ name: 'a' }]);
    const { records } = await drained();
    const text = expect.any(String);
    const attributes = { ApproximateReceiveCount: '1', SentTimestamp: text };
    expect(records).toMatchObject([
      [{ messageId: text, receiptHandle: text, attributes, eventSource: 'aws:sqs', eventSourceARN: arn }],
    ]);
  });

  test('a batch has at most its size', async () => {
    const { batches } = await run(
      [...'abcde'].map((name) => ({ name })),
      { batchSize: 2 },
    );
    expect(batches.flat().sort()).toEqual([...'abcde']);
    expect(Math.max(...batches.map(({ length }) => length))).toBe(2);
  });

  test('only reported failures come back, and redrive takes those that go on failing', async () => {
    expect(await run([{ name: 'a' }, { name: 'b', failures: 1 }, { name: 'c', failures: 9 }])).toMatchObject({
      batches: [
        ['a', 'b', 'c'],
        ['b', 'c'],
      ],
      dead: ['c'],
    });
  });

  test('an empty response deletes the whole batch', async () => {
    for (const respond of [null, {}, { batchItemFailures: [] }]) {
      expect(await run([{ name: 'a', respond }, { name: 'b' }])).toMatchObject({ batches: [['a', 'b']], dead: [] });
    }
  });

  /** The fate of a batch of `a` and `b` to which the function always responds so. */
  async function answered(respond) {
    const { batches, dead } = await run([{ name: 'a', respond }, { name: 'b' }]);
    return { delivered: batches.flat().sort(), dead };
  }

  compare('a null list of failures deletes the whole batch', BATCH_DELETED, () =>
    answered({ batchItemFailures: null }),
  );

  test('a throw fails the whole batch', async () => {
    expect((await run([{ name: 'a' }, { name: 'throw' }])).dead).toEqual(['a', 'throw']);
  });

  compare('an unknown or empty identifier fails the whole batch', [BATCH_FAILED, BATCH_FAILED], async () => [
    await answered({ batchItemFailures: [{ itemIdentifier: 'stranger' }] }),
    await answered({ batchItemFailures: [{ itemIdentifier: '' }] }),
  ]);

  test('FIFO: a failed message holds up its group', async () => {
    const orders = [{ name: 'a' }, { name: 'b', failures: 1 }, { name: 'c' }];
    expect((await run(orders, { batchSize: 1, fifo: true })).batches.flat()).toEqual(['a', 'b', 'b', 'c']);
  });

  test('a disabled mapping receives nothing until it is enabled', async () => {
    const { arn, send, drained, waiting } = await mapped([]);
    const find = async () =>
      (await lambda.listEventSourceMappings({ FunctionName: FUNCTION.name })).EventSourceMappings.find(
        ({ EventSourceArn }) => EventSourceArn === arn,
      );
    const { UUID } = await find();
    await lambda.updateEventSourceMapping({ UUID, Enabled: false, ScalingConfig: { MaximumConcurrency: 3 } });
    await backEnd.pass(1);
    expect(await find()).toMatchObject({ State: 'Disabled', ScalingConfig: { MaximumConcurrency: 3 } });
    await send({ name: 'a' });
    await backEnd.pass(3);
    expect(await waiting()).toBe(true);
    await lambda.updateEventSourceMapping({ UUID, Enabled: true });
    expect((await drained()).records).toMatchObject([[{ attributes: { ApproximateReceiveCount: '1' } }]]);
  });

  test('Invoke returns the result, or the error with a mark', async () => {
    async function invoke(event) {
      const { FunctionError, Payload } = await lambda.invoke({
        FunctionName: FUNCTION.name,
        Payload: JSON.stringify(event),
      });
      return { FunctionError, ...JSON.parse(Payload.transformToString()) };
    }
    const answer = await invoke({ text: '中' });
    expect(answer).toEqual({ event: { text: '中' }, remaining: expect.any(Number) });
    expect(answer.remaining).toBeLessThanOrEqual(FUNCTION.timeout * 1_000);
    expect(await invoke({ fail: 'No' })).toMatchObject({ FunctionError: 'Unhandled', errorMessage: 'No' });
    expect(await refusal(lambda.invoke({ FunctionName: 'missing' }))).toBe('ResourceNotFoundException');
  });
}
