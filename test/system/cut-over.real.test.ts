import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import type { Stage } from '../../lib/operations/stage.ts';
import { findTickets } from '../../lib/store/held/ticket-index.ts';
import { imported, reconciled } from '../reconcile/keys.ts';
import { CHECKOUT, runCommand } from '../support/cli.ts';
import { startProcess } from '../support/processes.ts';
import { startRealStage } from './real-stage.ts';

const [GROUP, TOPIC] = ['payments', 'PAYMENTS'];
const [RETRYING, DEAD, IN_FLIGHT] = ['order-3', 'order-6', 'order-49'];
const env = { JAVA_OPTS: '-XX:TieredStopAtLevel=1' };
/** A killed bridge's receives stay open on the broker for this long. A bridge that is `draining` ends its own. */
const LONG_POLL_MS = 25_000;

const orders = (from: number, to: number) => Array.from({ length: to - from }, (_, at) => `order-${from + at}`);

// The steps are those of docs/from-java.md.
test('the bridge takes over a Java consumer’s group with nothing missed, and gives it back', {
  timeout: 900_000,
}, async () => {
  const real = await startRealStage(['test/system/consumers/payments.ts'], {
    topics: { [TOPIC]: { queues: 4 } },
    groups: { [GROUP]: {}, 'splashdown-dlq': { retries: 10_000 } },
  });
  const { broker, topology, consumers, stores, watch } = real;
  const stage = { topology, consumers, stores, operator: 'test' } as unknown as Stage;
  const [group] = topology.groups;
  const produce = (keys: string[]) =>
    broker.produce(
      TOPIC,
      keys.map((orderId) => ({ tag: 'PAID', keys: [orderId], body: JSON.stringify({ orderId }) })),
    );

  async function mqadmin(command: string, ...flags: string[]) {
    const args = [command, '-n', `127.0.0.1:${broker.nameServerPort}`, ...flags];
    const { stdout, stderr } = await runCommand(join(CHECKOUT, 'broker/mqadmin.sh'), args, { env });
    // It exits with 0 whatever happens.
    expect(stdout + stderr).not.toContain('Exception');
    return stdout;
  }
  const backlog = async () => Number((await mqadmin('consumerProgress', '-g', GROUP)).match(/Diff Total: (\d+)/)[1]);
  /** `consumerProgress` leaves the topic out until the group has an offset in it. */
  const retries = async () =>
    Number((await mqadmin('topicStatus', '-t', `%RETRY%${GROUP}`)).match(/^broker-a +0 +0 +(\d+)/m)[1]);
  async function runJava(flags: string[], isEnough: (lines: string[]) => boolean) {
    const args = ['--namesrv-port', `${broker.nameServerPort}`, '--topic', TOPIC, '--group', GROUP, ...flags];
    const java = await startProcess(join(CHECKOUT, 'broker/consume.sh'), args, { ready: /^READY/m, env });
    onTestFinished(() => java.kill());
    const lines = () => java.output().match(/^(HANDLED|RETRY|DEAD) .*/gm) ?? [];
    await watch(lines, isEnough, 100);
    // A result is printed before the client sends it.
    await sleep(2_000);
    await java.kill('SIGTERM');
    return lines().flatMap((line) => line.match(/^HANDLED (.*)/)?.[1] ?? []);
  }
  const all = orders(0, 200);
  const gaps = async () =>
    Object.fromEntries(
      (await reconciled(stage, all)).flatMap(({ key, state }) => (state === 'done' ? [] : [[key, state]])),
    );

  // Java handles half of the topic, and stops with one message in each kind of trouble.
  const startedAt = Date.now();
  await produce(all);
  const trouble = ['--retry', RETRYING, '--dead', DEAD, '--hang', IN_FLIGHT];
  const byJava = await runJava(['--until-offset', '25', ...trouble], (lines) => lines.length >= 99);
  expect(byJava).toHaveLength(97);
  // Beyond the other half: the message in flight, and the 12 behind it that Java did handle.
  expect(await backlog()).toBe(113);
  expect(await watch(retries, (count) => count > 0)).toBe(1);

  // The bridge goes on from Java's offsets. It reads %DLQ%, but not %RETRY%.
  expect((await imported(stage, byJava)).map(({ result }) => result)).toEqual(byJava.map(() => 'imported'));
  const [bridge, lambda] = await Promise.all([real.startBridge(), real.startConsumer(group), real.startDrain(group)]);
  await watch(gaps, (found) => Object.keys(found).length <= 2 && found[DEAD] === 'ticketed');
  await watch(backlog, (count) => count === 0);
  await watch(real.queued, (queued) => queued === 0);
  expect(await gaps()).toEqual({ [RETRYING]: 'missing', [DEAD]: 'ticketed' });

  // A rewind brings both from the topic itself, and markers absorb the rest.
  await mqadmin('resetOffsetByTime', '-g', GROUP, '-t', TOPIC, '-s', `${startedAt}`);
  await watch(gaps, (found) => Object.keys(found).length === 0);
  await watch(backlog, (count) => count === 0);
  await watch(real.queued, (queued) => queued === 0);
  const bySplashdown = (await real.tables()).orders.flatMap(({ orderId, paid }) => Array(paid).fill(orderId));
  expect([...byJava, ...bySplashdown].sort()).toEqual(all.toSorted());
  expect(lambda.output()).not.toContain('another payload');
  expect(await findTickets(stage.stores.table, GROUP, 'key', DEAD)).toMatchObject([
    { reason: 'broker', status: 'open' },
  ]);

  // Back: Java goes on from the bridge's offsets, and also gets the old retry, which Splashdown has handled since.
  await bridge.kill();
  await sleep(LONG_POLL_MS);
  const later = orders(200, 240);
  await produce(later);
  const afterwards = await runJava([], (lines) => lines.length > later.length);
  expect(afterwards.sort()).toEqual([...later, RETRYING].sort());
});
