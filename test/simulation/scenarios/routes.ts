import { QueryCommand } from '@aws-sdk/lib-dynamodb';
import * as z from 'zod';
import type { Work } from '../evidence.ts';
import { between, chance, oneOf, shuffled } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { QUICK, schema } from '../shop.ts';
import { anyStyle } from './batches.ts';
import { anyFate } from './everyday.ts';

const TOPICS = ['sales', 'returns', 'swaps'];

/** Three topics each have a `CREATED` with a schema of its own, and equal business keys. The last has the tag's route. */
export const topics: Scenario = ({ unrouted, route }) => {
  const ordered = chance(0.4);
  const consumer = TOPICS.reduce(
    (routed, topic) =>
      routed.on(
        topic === TOPICS.at(-1) ? 'CREATED' : { topic, tag: 'CREATED' },
        schema.extend({ key: z.string().startsWith(topic) }),
        { ...route({ batched: chance(0.5) ? anyStyle() : undefined }), key: ({ key }: Work) => key.split('/')[1] },
      ),
    unrouted('desk', { ...QUICK, topic: TOPICS, ordered, idempotency: oneOf(['claim', 'commit']) }),
  );
  const messages = shuffled(TOPICS.flatMap((topic) => [1, 2, 3, 4, 5].map((id) => ({ topic, id }))));
  return {
    consumers: [consumer],
    play: ({ inBursts, send, operator }) =>
      Promise.all([
        inBursts(messages.length, (n) => {
          const { topic, id } = messages[n];
          const lane = ordered ? `${topic}${id % 3}` : undefined;
          send(topic, { key: `${topic}/${id}`, fate: anyFate(), lane }, { tag: 'CREATED' });
        }),
        operator.replayTooEarly('desk', 3),
      ]),
  };
};

/** Each message looks up in a secondary index what those ahead of it in its order key have written. */
export const lookUp: Scenario = ({ group, handled, record, charge }) => {
  async function write(work: Work, context) {
    const { key, lane, cents } = work;
    const TableName = context.tables.members;
    const query = { IndexName: 'byLane', KeyConditionExpression: 'lane = :lane' };
    const { Items } = await context.db
      .send(new QueryCommand({ TableName, ...query, ExpressionAttributeValues: { ':lane': lane } }))
      .catch((error) => {
        charge(context);
        throw error;
      });
    record(context, `found ${key}`, Items.map(({ id }) => id).join());
    context.tx.put({ TableName, Item: { id: key, lane, place: `${cents}`.padStart(2, '0') } });
    handled(work, context);
  }
  const options = { ...QUICK, ordered: true, uses: { effects: 'write', members: 'write' } };
  return {
    consumers: [group('clubs', options, { write, batched: chance(0.5) ? anyStyle() : undefined })],
    play: ({ inBursts, send }) =>
      inBursts(12, (cents) => send('clubs', { key: `j${cents}`, fate: anyFate(), lane: `k${between(0, 2)}`, cents })),
  };
};
