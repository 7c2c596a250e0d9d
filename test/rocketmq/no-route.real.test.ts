import { afterAll, beforeAll, expect, test } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { examine, faults } from '../doctor/examine.ts';
import { startProducerRig } from '../producer/producer-rig.ts';
import { runCommand } from '../support/cli.ts';
import { type RealBroker, startRealBroker } from '../support/real-broker.ts';

let broker: RealBroker;
beforeAll(async () => {
  broker = await startRealBroker({
    topics: { UNTYPED: { type: 'UNSPECIFIED' }, TX: { type: 'TRANSACTION' } },
    groups: { reader: { ordered: true }, points: {}, 'splashdown-dlq': { retries: 10_000 } },
  });
});
afterAll(() => broker?.stop());

test('a miss that the proxy has cached loses no message, and doctor waits it out', async () => {
  const { producer, topology, runRelay, read, items, tickets } = await startProducerRig(broker.endpoint, {
    timeout: '1m',
  });
  expect(await producer.send({ topic: 'ORDERS', body: 'paid' })).toEqual({
    via: 'outbox',
    reason: expect.stringContaining('no route to the topic ORDERS'),
  });
  // To the proxy, this is the same as a broker that registers its topics late.
  const create = ['updateTopic', '-n', `127.0.0.1:${broker.nameServerPort}`, '-c', 'DefaultCluster', '-t', 'ORDERS'];
  const { stdout } = await runCommand('broker/mqadmin.sh', create, { env: { JAVA_OPTS: '-XX:TieredStopAtLevel=1' } });
  expect(stdout).toContain('success');
  await runRelay(1);

  expect(faults(await examine(topology, { clock: systemClock }))).toEqual([]);
  await runRelay(2);
  expect(await read('ORDERS', 1)).toMatchObject([{ text: 'paid' }]);
  expect([await items(), await tickets()]).toEqual([[], []]);
});

test('a send to a topic whose type the proxy does not know is kept, not refused', async () => {
  const { producer } = await startProducerRig(broker.endpoint, { timeout: '1m' });
  expect(await producer.send({ topic: 'UNTYPED', body: 'paid' })).toEqual({
    via: 'outbox',
    reason: expect.stringContaining('knows no type for the topic UNTYPED'),
  });
});
