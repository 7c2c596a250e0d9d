import { expect, test } from 'vitest';
import { journal, points, totalPoints } from '../support/groups.ts';
import { SEND, startRig } from './rig.ts';

const has = (text) => (entry) => entry.MessageBody.includes(text);

test.each([
  ['its entry', (faults) => faults.rejectEntries(SEND, has('unfit'), true)],
  [
    'its whole call',
    (faults) =>
      faults.fail(
        { ...SEND, when: ({ Entries }) => Entries.some(has('unfit')) },
        { name: 'BatchRequestTooLong', status: 400 },
      ),
  ],
])('a message whose body makes SQS refuse %s travels through S3, and its neighbours do not', async (_, refuse) => {
  const rig = await startRig([points()]);
  for (const orderId of ['A', 'B', 'unfit', 'C']) rig.publish(JSON.stringify({ orderId }));
  refuse(rig.faults);
  const uploads = rig.faults.waitBefore({ service: 's3', action: 'PutObject' }, () => {});
  rig.bridge();
  await rig.until(() => rig.backlog() === 0);
  await rig.settle();
  expect([await totalPoints(rig), uploads.hits(), rig.metric('BridgeFailures')]).toEqual([40, 1, 0]);
});

test('a message that SQS never takes becomes a ticket that holds all of it, and keeps its place in the order', async () => {
  const rig = await startRig([journal()]);
  const publish = (step, more = {}) =>
    rig.publish(JSON.stringify({ step }), { tag: 'STEP', messageGroup: step[0], queue: 0, ...more });
  publish('A1');
  publish('A2', { keys: ['K'], properties: { note: 'unfit' } });
  publish('A3');
  publish('B1');
  rig.faults.rejectEntries(SEND, has('unfit'), true);
  rig.bridge();
  await rig.until(() => rig.backlog() === 0);
  await rig.runFor('1m');

  expect((await rig.tables()).orders.map(({ steps }) => steps).sort()).toEqual([['A1'], ['B1']]);
  const [ticket] = await rig.tickets();
  expect(ticket.failure.error.message).toMatch(/^SQS does not take this message \(.*InvalidParameterValue/);
  const whole = JSON.parse(Buffer.from(await rig.stage.stores.bodies.read(ticket.envelope.body)).toString());
  expect(whole).toMatchObject({ keys: ['K'], properties: { note: 'unfit' }, bodyBase64: btoa('{"step":"A2"}') });
});
