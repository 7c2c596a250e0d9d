import { expect, test } from 'vitest';
import * as z from 'zod';
import { toEnvelope } from '../../lib/core/envelope.ts';
import { encodeQueueMessage } from '../../lib/core/queue-message.ts';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { createConsumerHandler } from '../../lib/lambda/consumer/handler.ts';
import { readTables } from '../../lib/local/pipeline-contents.ts';
import { toBrokerMessage } from '../../lib/local/pipeline-input.ts';
import { fail } from '../support/groups.ts';
import { onDynoxide } from '../support/on-dynoxide.ts';

test("on dynoxide, two topics' batches commit each key once around a bad message, and again change nothing", async () => {
  const adding = (field) => ({
    key: ({ id }) => id,
    handleBatch(batch) {
      for (const { tx, tables, payload } of batch) {
        tx.add({ TableName: tables.accounts, Key: { userId: 'u1' }, by: { [field]: payload[field] } });
        if (field === 'paid' && payload.id === 7) fail();
      }
    },
  });
  const options = { topic: ['ORDERS', 'REFUNDS'], uses: { accounts: 'write' }, batchSize: 100, batchWindow: '1s' };
  const group = consumer({ group: 'books', ...options })
    .on({ topic: 'ORDERS', tag: 'CREATED' }, z.object({ id: z.int(), paid: z.string() }), adding('paid'))
    .on({ topic: 'REFUNDS', tag: 'CREATED' }, z.object({ id: z.int(), refunded: z.string() }), adding('refunded'));
  const { topology, clock, platform, stage } = await onDynoxide(group);
  function recordOf(topic, payload) {
    const message = toBrokerMessage(stage, { topic, tag: 'CREATED', body: Buffer.from(JSON.stringify(payload)) });
    const body = encodeQueueMessage({ kind: 'message', envelope: toEnvelope(message, clock.now()) });
    return {
      messageId: `${topic} ${payload.id}`,
      receiptHandle: 'none',
      body,
      attributes: { ApproximateReceiveCount: '1' },
    };
  }
  const Records = [...Array(30).keys()].flatMap((id) => [
    recordOf('ORDERS', { id, paid: '0.10' }),
    recordOf('REFUNDS', { id, refunded: '0.01' }),
  ]);

  for (const _instance of ['first', 'second']) {
    const handler = createConsumerHandler(group, topology.groups[0], platform);
    const { batchItemFailures } = await handler({ Records }, { getRemainingTimeInMillis: () => 30_000 });
    expect([batchItemFailures, (await readTables(stage)).accounts]).toEqual([
      [{ itemIdentifier: 'ORDERS 7' }],
      [{ userId: 'u1', paid: 2.9, refunded: 0.3 }],
    ]);
  }
});
