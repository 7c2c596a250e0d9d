import { BatchWriteItemCommand } from '@aws-sdk/client-dynamodb';
import { toEnvelope } from '../../lib/core/envelope.ts';
import { newHeld, opened } from '../../lib/core/held.ts';
import { toBrokerMessage } from '../../lib/local/pipeline-input.ts';
import { inBatches } from '../../lib/operations/selection.ts';
import type { Stage } from '../../lib/operations/stage.ts';
import { toHeldItem } from '../../lib/store/held/held-item.ts';
import { toAttributes } from '../../lib/store/marshalling.ts';

/** Gives every group open tickets for the keys K0, K1, …, two to a millisecond, faster than they could fail. */
export async function seedTickets(
  stage: Stage,
  count: number,
  from: number,
  errorOf = (number: number) => `Order ${number} timed out`,
) {
  function* puts() {
    for (let number = 0; number < count; number++) {
      const [key, at, error] = [`K${number}`, from + Math.floor(number / 2), errorOf(number)];
      const body = Buffer.from(JSON.stringify({ orderId: key }));
      const envelope = toEnvelope(
        toBrokerMessage(stage, { topic: 'ORDERS', tag: 'PAID', messageId: `M-${key}`, bornAt: at, body }),
        at,
      );
      const failure = {
        reason: 'exhausted' as const,
        at,
        key,
        attempts: [{ at, error }],
        error: { name: 'Error', message: error },
      };
      for (const { group } of stage.topology.groups) {
        yield { PutRequest: { Item: toAttributes(toHeldItem(opened(newHeld(group, envelope, at), failure, at), at)) } };
      }
    }
  }
  const { client, name } = stage.stores.table;
  for await (const batch of inBatches(puts(), () => 25))
    await client.send(new BatchWriteItemCommand({ RequestItems: { [name]: batch } }));
}
