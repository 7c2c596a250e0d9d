import { expect, onTestFinished, test, vi } from 'vitest';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { startRig } from '../bridge/rig.ts';
import { points } from '../support/groups.ts';
import { type RocketMqVersion, startRealBroker } from '../support/real-broker.ts';
import { connectionOf, siteOf } from './real-stage.ts';

async function start(version: RocketMqVersion) {
  const broker = await startRealBroker({
    version,
    topics: { MIRRORED: {}, NEAREST: {} },
    groups: { mirrored: {}, nearest: {} },
  });
  onTestFinished(() => broker.stop(), 60_000);
  return broker;
}

/** Orders of one cent each, for the user who is named after the topic. */
async function send(broker, topic, from, to) {
  // A proxy that has just started can be slow to give its first answer.
  const sender = await vi.waitFor(() => openSender(connectionOf(broker), topic), { timeout: 120_000 });
  for (let order = from; order < to; order++) {
    await sender.send({
      tag: 'PAID',
      body: Buffer.from(JSON.stringify({ orderId: `${order}`, userId: topic, cents: 1 })),
    });
  }
  await sender.close();
}

test('with sites of both protocols killed, a group on all sites handles each order once, and another fails over and back', async () => {
  const [east, west, old] = await Promise.all([start('5.5.0'), start('5.5.0'), start('4.9.7')]);
  const brokers = {
    east: siteOf(east),
    west: siteOf(west),
    old: siteOf(old),
    either: { endpoints: [east.endpoint, west.endpoint] },
  };
  const rig = await startRig(
    [
      points({ group: 'mirrored', topic: 'MIRRORED', brokers: ['east', 'west', 'old'] }),
      points({ group: 'nearest', topic: 'NEAREST', brokers: ['either'] }),
    ],
    { stage: { brokers } },
  );
  const handled = (MIRRORED, NEAREST) =>
    vi.waitFor(
      async () => {
        await rig.settle();
        const { accounts } = await rig.tables();
        expect(Object.fromEntries(accounts.map(({ userId, points }) => [userId, points]))).toEqual({
          MIRRORED,
          NEAREST,
        });
      },
      { timeout: 300_000, interval: 200 },
    );

  const stop = rig.bridge({});
  await Promise.all([
    send(east, 'MIRRORED', 0, 60),
    send(west, 'MIRRORED', 0, 40),
    send(old, 'MIRRORED', 50, 70),
    send(east, 'NEAREST', 0, 20),
  ]);
  await handled(70, 20);

  await Promise.all([east.kill(), old.kill()]);
  await Promise.all([send(west, 'MIRRORED', 40, 100), send(west, 'NEAREST', 20, 40)]);
  await handled(100, 40);

  // The mirrors catch up. The same run takes the sites back, and the next one returns to the nearest endpoint.
  await Promise.all([east.restart(), old.restart()]);
  await Promise.all([send(east, 'MIRRORED', 60, 120), send(old, 'MIRRORED', 110, 140), send(east, 'NEAREST', 40, 60)]);
  await handled(140, 40);
  const stopNext = rig.bridge({});
  await handled(140, 60);

  await Promise.all([stop(), stopNext()]);
  await rig.runUntilIdle();
  await handled(140, 60);
  expect(rig.metric('Bridged', 'west')).toBeGreaterThanOrEqual(100);
  expect(rig.metric('Duplicates')).toBeGreaterThanOrEqual(100);
  const failing = rig.logs().filter(({ group, level }) => group === 'mirrored' && level === 'ERROR');
  expect(new Set(failing.map(({ site }) => site))).toEqual(new Set(['east', 'old']));
});
