import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';
import { expect, test } from 'vitest';
import { openBreaker } from '../../lib/core/group-state.ts';
import { PermanentError, stateMachine } from '../../lib/index.ts';
import { readState } from '../../lib/local/pipeline-contents.ts';
import { fail, points, totalPoints } from '../support/groups.ts';
import { START, startHarness } from '../support/harness.ts';

// During a deploy, the functions of the first release run beside these. This is what they accept and do.
const FIRST_RELEASE = {
  reasons: ['permanent', 'exhausted', 'unreadable', 'compensated', 'impossible', 'overdue', 'undeliverable', 'broker'],
  messageFields: ['id', 'messageId', 'bornAt', 'bridgedAt', 'bodyDigest'],
};

/** Makes each kind of ticket that the first release lacks or treats otherwise, and keeps what was sent to SQS. */
async function everyNewTicket() {
  const lifecycle = stateMachine({ initial: 'created', moves: { created: ['paid'], paid: [] }, wait: '1m' });
  const after = ({ event }) => void (event.Records[0].body.includes('incomplete') && fail());
  const options = { uses: { accounts: 'write', orders: 'write' }, middleware: { invocation: [{ after }] } };
  const handle = ({ orderId, cents }, { tx, tables }) => {
    if (orderId === 'overdue') tx.move(lifecycle, { TableName: tables.orders, Key: { orderId }, to: 'paid' });
    if (orderId === 'unstorable') tx.put({ TableName: tables.orders, Item: { orderId, cents: Number.NaN } });
    if (cents === 1) throw new PermanentError('bug');
  };
  const shop = await startHarness([points(options, handle, () => {})]);
  const sent = [];
  shop.faults.waitBefore({ action: 'SendMessage' }, ({ input }) => sent.push(JSON.parse(input.MessageBody)));
  for (const orderId of ['conflict', 'incomplete', 'overdue', 'unstorable']) {
    await shop.send('PAID', { orderId });
    await shop.settle();
  }
  await shop.send('PAID', { orderId: 'conflict', cents: 2 });
  await shop.runUntilIdle();
  return { shop, sent };
}

test('nothing is queued or stored that the first release would refuse, or would compensate', async () => {
  const { shop, sent } = await everyNewTicket();
  const tickets = await shop.tickets();
  expect(tickets.map(({ failure }) => failure.reason).sort()).toEqual([
    'conflict',
    'incomplete',
    'overdue',
    'permanent',
  ]);
  expect(tickets.flatMap(({ compensation }) => compensation ?? [])).toEqual([]);

  const failures = sent.flatMap(({ failure }) => failure ?? []);
  expect(failures).toMatchObject([{ reason: 'permanent', compensable: false }]);
  expect(FIRST_RELEASE.reasons).toEqual(expect.arrayContaining(failures.map(({ reason }) => reason)));
  const { items } = await readState(shop.stage);
  expect(new Set([...sent, ...items].map(({ v }) => v))).toEqual(new Set([1]));
});

test("a done marker has no list of tickets, all of which the first release's consumer would resolve", async () => {
  const shop = await startHarness([
    points({}, ({ cents }) => cents === 1 && Promise.reject(new PermanentError('bug'))),
  ]);
  for (const cents of [1, 2]) {
    await shop.send('PAID', { orderId: 'A1', cents });
    await shop.settle();
  }
  const [marker] = await shop.markers();
  expect([marker.state, marker.tickets, (await shop.tickets())[0].failure.reason]).toEqual([
    'done',
    undefined,
    'conflict',
  ]);
});

test('a marker of the first release, which has no payload digest, makes no conflict but warns of other bytes', async () => {
  const shop = await startHarness([points()]);
  await shop.send('PAID', { orderId: 'A1' });
  await shop.settle();
  const [{ group, ...marker }] = await shop.markers();
  const message = Object.fromEntries(FIRST_RELEASE.messageFields.map((field) => [field, marker.message[field]]));
  const { client, name } = shop.stores.table;
  await client.send(new PutItemCommand({ TableName: name, Item: marshall({ ...marker, message }) }));
  shop.replace(points(), shop.topology.groups[0]);

  await shop.send('PAID', { orderId: 'A1', cents: 99 });
  await shop.runUntilIdle();
  expect([await totalPoints(shop), await shop.held()]).toEqual([10, []]);
  expect(shop.logs().at(-1)).toMatchObject({ level: 'WARN', key: 'A1', outcome: 'duplicate' });
});

test("the first release's supervisor can probe this consumer, and finds the answer that it knows", async () => {
  const shop = await startHarness([points()]);
  const [group] = shop.topology.groups;
  await shop.stores.groupStates.update('points', (state) => openBreaker(state, 'down', START, START));
  await shop.send('PAID', { orderId: 'A1' });
  const [{ MessageId, ReceiptHandle, Body, Attributes }] = await shop.stores.queues(group).receive(1);
  const Records = [{ messageId: MessageId, receiptHandle: ReceiptHandle, body: Body, attributes: Attributes }];
  const answer = await shop.embedded.lambda.invoke(group.function.name, { Records, probe: { untried: 1, tried: 1 } });
  expect(answer).toMatchObject({ batchItemFailures: [], probe: { verdict: 'healthy', left: { tried: 1 } } });
});

test('a marker that the first release rewrote without the new fields costs a run, and loses nothing', async () => {
  let runs = 0;
  const group = points({ retry: { max: 0 } }, () => ++runs === 1 && fail());
  const shop = await startHarness([group]);
  await shop.send('PAID', { orderId: 'A1' });
  await shop.settle();
  const [{ group: _, lastFailure, breaker, freeRuns, crowd, parked, ...known }] = await shop.markers();
  expect([known.state, lastFailure.error.message]).toEqual(['waiting', 'boom']);
  await shop.stores.table.write([shop.stores.table.put(known)]);
  shop.replace(group, shop.topology.groups[0]);
  await shop.runUntilIdle();
  expect([await totalPoints(shop), await shop.held()]).toEqual([10, []]);
});

test('the first release, which would drop its steps, must wait for a marker that has any, and this one need not', async () => {
  const group = points(
    {},
    async (_, { step, attempt }) => {
      await step('charge', () => 1);
      if (attempt === 1) fail();
      if (attempt === 2) throw new PermanentError('no');
    },
    (_, { step }) => step('refund', () => 2),
  );
  const shop = await startHarness([group]);
  const written = [];
  shop.faults.waitBefore({ action: 'PutItem', when: ({ Item }) => Item.steps }, ({ input }) =>
    written.push({ ...unmarshall(input.Item), now: shop.clock.now() }),
  );
  await shop.send('PAID', { orderId: 'A1' });
  await shop.runFor('1m');
  expect(await shop.tickets()).toMatchObject([{ compensation: { status: 'done' } }]);
  expect(new Set(written.map(({ state }) => state))).toEqual(new Set(['claimed', 'waiting', 'dead']));
  // It writes a marker only after `until`, whatever its state.
  for (const { v, until, now } of written) expect([v, until - now]).toEqual([1, 30 * 60_000]);
});
