import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import type { Stage } from '../../lib/operations/stage.ts';
import { findTickets } from '../../lib/store/held/ticket-index.ts';
import { imported, reconciled } from '../reconcile/keys.ts';
import { CHECKOUT } from '../support/cli.ts';
import { startProcess } from '../support/processes.ts';
import { CLUSTERS, startRealStage } from './real-stage.ts';

// The steps are those of docs/from-java.md.

const timeout = 900_000;
const range = (from: number, to: number) => Array.from({ length: to - from }, (_, at) => from + at);

/** A group on four queues, and what an operator does to it. */
async function startCutOver(protocol: keyof typeof CLUSTERS, name: string, topic: string) {
  const real = await startRealStage([`test/system/consumers/${name}.ts`], {
    ...CLUSTERS[protocol],
    topics: { [topic]: { queues: protocol === 'classic' ? 2 : 4 } },
    groups: { [name]: {}, 'splashdown-dlq': { retries: 10_000 } },
  });
  const { broker, topology, consumers, stores, watch } = real;
  const stage = { topology, consumers, stores, operator: 'test' } as unknown as Stage;
  const [group] = topology.groups;

  async function mqadmin(command: string, ...flags: string[]) {
    const output = await broker.mqadmin(command, ...flags);
    expect(output).not.toContain('Exception');
    return output;
  }
  async function backlog() {
    const report = await mqadmin('consumerProgress', '-g', name);
    const rows = report.split('\n').map((line) => line.split(/ +/));
    return rows.filter(([first]) => first === topic).reduce((total, row) => total + Number(row[3]) - Number(row[4]), 0);
  }
  async function startJava(...flags: string[]) {
    const args = ['--version', broker.version, '--namesrv-port', `${broker.nameServerPort}`, '--topic', topic];
    const java = await startProcess(join(CHECKOUT, 'broker/consume.sh'), [...args, '--group', name, ...flags], {
      ready: /^READY .*\n/m,
      env: { JAVA_OPTS: '-XX:TieredStopAtLevel=1' },
    });
    onTestFinished(() => java.kill());
    const handled = () => java.output().match(/(?<=^HANDLED ).*/gm) ?? [];
    return {
      clientId: java.output().match(/^READY (.*)/m)[1],
      hasHandled: (count: number) => watch(handled, (keys) => keys.length >= count, 100),
      async stop() {
        // A result is printed before the client sends it.
        await sleep(2_000);
        await java.kill('SIGTERM');
        return handled();
      },
    };
  }

  return {
    ...real,
    mqadmin,
    backlog,
    startJava,
    /** A bridge that was started too early. It must name Java, and take nothing. */
    async startRefusedBridge({ clientId }) {
      const bridge = await real.startBridge({ runSeconds: 3 });
      await watch(bridge.output, (log) => log.includes(`has other consumers: ${clientId}.`), 100);
      await sleep(2_000);
      expect([await real.queued(), await real.deadLetters()]).toEqual([0, 0]);
      return bridge;
    },
    async importMarkers(keys: string[]) {
      expect((await imported(stage, keys)).map(({ result }) => result)).toEqual(keys.map(() => 'imported'));
    },
    startFunctions: () => Promise.all([real.startConsumer(group), real.startDrain(group)]),
    /** Waits until reconciling finds no other gaps than these, and the bridge has nothing left to bring. */
    async expectGaps(keys: string[], expected: Record<string, string>) {
      const gaps = async () =>
        Object.fromEntries(
          (await reconciled(stage, keys)).flatMap(({ key, state }) => (state === 'done' ? [] : [[key, state]])),
        );
      await watch(gaps, (found) => Object.entries(found).every(([key, state]) => expected[key] === state));
      await watch(backlog, (count) => count === 0);
      await watch(real.queued, (queued) => queued === 0);
      expect(await gaps()).toEqual(expected);
    },
    tickets: (key: string) => findTickets(stores.table, name, 'key', key),
  };
}

const [RETRYING, DEAD, IN_FLIGHT] = ['order-3', 'order-6', 'order-49'];
const orders = (from: number, to: number) => range(from, to).map((number) => `order-${number}`);

/** Java has handled half of the topic, and has one message in each kind of trouble. */
async function startPayments(protocol: keyof typeof CLUSTERS) {
  const cutOver = await startCutOver(protocol, 'payments', 'PAYMENTS');
  const produce = (keys: string[]) =>
    cutOver.broker.produce(
      'PAYMENTS',
      keys.map((orderId) => ({ tag: 'PAID', keys: [orderId], body: JSON.stringify({ orderId }) })),
    );
  const all = orders(0, 200);
  await produce(all);
  const java = await cutOver.startJava(
    '--until-offset',
    '25',
    '--retry',
    RETRYING,
    '--dead',
    DEAD,
    '--hang',
    IN_FLIGHT,
  );
  await java.hasHandled(97);
  const paid = async () => (await cutOver.tables()).orders.flatMap(({ orderId, paid }) => Array(paid).fill(orderId));
  return { ...cutOver, produce, all, java, paid };
}

test('classic: the bridge takes over from a concurrent 4.9 consumer with no rewind, and gives the group back', {
  timeout,
}, async () => {
  const { all, java, ...cutOver } = await startPayments('classic');
  const bridge = await cutOver.startRefusedBridge(java);
  const byJava = await java.stop();
  expect(byJava).toHaveLength(97);

  // The other half, the message in flight, the 12 behind it that Java did handle, and the retry.
  await cutOver.watch(cutOver.queued, (queued) => queued >= 114);
  await cutOver.importMarkers(byJava);
  await cutOver.startFunctions();
  await cutOver.expectGaps(all, { [DEAD]: 'ticketed' });
  expect([...byJava, ...(await cutOver.paid()), DEAD].sort()).toEqual(all.toSorted());
  expect(await cutOver.tickets(DEAD)).toMatchObject([{ reason: 'broker', status: 'open', topic: 'PAYMENTS' }]);

  // Back: Java goes on from the bridge's offsets, in %RETRY% too.
  await bridge.kill('SIGTERM');
  const later = orders(200, 240);
  await cutOver.produce(later);
  const again = await cutOver.startJava();
  await again.hasHandled(later.length);
  expect((await again.stop()).sort()).toEqual(later);
});

test('classic: the bridge takes over from an orderly 4.9 consumer, and gives the group back, all in order', {
  timeout,
}, async () => {
  const cutOver = await startCutOver('classic', 'selected', 'SELECTED');
  // The selector gives each of the four queues two keys.
  const KEYS = range(0, 8);
  const keysOf = (steps: number[]) => steps.flatMap((step) => KEYS.map((key) => `${key}/${step}`));
  const produce = (keys: string[]) =>
    cutOver.broker.produce(
      'SELECTED',
      keys.map((both) => {
        const [key, step] = both.split('/').map(Number);
        return { tag: 'STEP', keys: [both], shard: `${key}`, body: JSON.stringify({ key, step }) };
      }),
      { mode: 'selector' },
    );
  const [dead, inFlight] = ['1/2', '2/5'];
  const all = keysOf(range(0, 20));
  await produce(all);

  // Java handles half of each queue, but gives one message up, and is stuck at another, halfway there.
  const java = await cutOver.startJava(
    '--mode',
    'orderly',
    '--until-offset',
    '20',
    '--retry',
    dead,
    '--hang',
    inFlight,
  );
  await java.hasHandled(69);
  const bridge = await cutOver.startRefusedBridge(java);
  const byJava = await java.stop();
  expect(byJava).toHaveLength(69);

  await cutOver.watch(cutOver.queued, (queued) => queued >= 90);
  await cutOver.importMarkers(byJava);
  await cutOver.startFunctions();
  await cutOver.expectGaps(all, { [dead]: 'ticketed' });
  expect(await cutOver.tickets(dead)).toMatchObject([{ reason: 'broker', status: 'open', topic: 'SELECTED' }]);

  // Java had gone past its dead letter, so the ticket holds up no queue.
  const meanwhile = keysOf(range(20, 25));
  await produce(meanwhile);
  await cutOver.expectGaps([...all, ...meanwhile], { [dead]: 'ticketed' });

  await bridge.kill('SIGTERM');
  const later = keysOf(range(25, 30));
  await produce(later);
  const again = await cutOver.startJava('--mode', 'orderly');
  await again.hasHandled(later.length);
  const byJavaAgain = await again.stop();

  const rows = (await cutOver.tables()).orders;
  const bySplashdown = rows.flatMap(({ orderId, steps }) => steps.map((step) => `${orderId.split('/')[1]}/${step}`));
  const byKey = (keys: string[]) => KEYS.map((key) => keys.filter((both) => both.startsWith(`${key}/`)));
  expect(byKey([...byJava, ...bySplashdown, ...byJavaAgain])).toEqual(
    byKey(keysOf(range(0, 30)).filter((both) => both !== dead)),
  );
});

test('gRPC: the bridge takes over from a concurrent consumer with a rewind, and gives the group back', {
  timeout,
}, async () => {
  const startedAt = Date.now();
  const { all, java, mqadmin, ...cutOver } = await startPayments('gRPC');
  const byJava = await java.stop();
  expect(byJava).toHaveLength(97);
  // Beyond the other half: the message in flight, and the 12 behind it that Java did handle.
  expect(await cutOver.backlog()).toBe(113);
  const retries = async () =>
    (await mqadmin('topicStatus', '-t', '%RETRY%payments')).match(/^broker-a +0 +0 +(\d+)/m)[1];
  expect(await cutOver.watch(retries, (count) => count > 0)).toBe('1');

  // The bridge goes on from Java's offsets. It reads %DLQ%, but not %RETRY%.
  await cutOver.importMarkers(byJava);
  const [bridge, [lambda]] = await Promise.all([cutOver.startBridge({ runSeconds: 10 }), cutOver.startFunctions()]);
  await cutOver.expectGaps(all, { [RETRYING]: 'missing', [DEAD]: 'ticketed' });

  // A rewind brings both from the topic itself, and markers absorb the rest.
  await mqadmin('resetOffsetByTime', '-g', 'payments', '-t', 'PAYMENTS', '-s', `${startedAt}`);
  await cutOver.expectGaps(all, {});
  expect([...byJava, ...(await cutOver.paid())].sort()).toEqual(all.toSorted());
  expect(lambda.output()).not.toContain('another payload');
  expect(await cutOver.tickets(DEAD)).toMatchObject([{ reason: 'broker', status: 'open' }]);

  // Back: Java goes on from the bridge's offsets, and also gets the old retry, which Splashdown has handled since.
  await bridge.kill('SIGTERM');
  const later = orders(200, 240);
  await cutOver.produce(later);
  const again = await cutOver.startJava();
  await again.hasHandled(later.length + 1);
  expect((await again.stop()).sort()).toEqual([...later, RETRYING].sort());
});
