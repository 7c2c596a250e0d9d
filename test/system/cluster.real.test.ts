import { expect, test } from 'vitest';
import { startRounds, TOPICS } from './rounds.ts';
import { startSqsBrake } from './sqs-brake.ts';

/** With two queues on each master, a round puts several pulls' worth into every queue. */
const KEYS = 20;

test('on 4.9.7 with two masters and two slaves, totals are exact and in order through the loss of each part', {
  timeout: 900_000,
}, async () => {
  const { stage, send, progress, expectEachOnceAndInOrder } = await startRounds('classic', {
    nameServers: 2,
    topics: { IN_ORDER: { queues: 2 }, ANY_ORDER: { queues: 2 } },
  });
  const { broker, topology, watch } = stage;
  const brake = await startSqsBrake(stage.sqsEndpoint);
  const held = () => watch(brake.isHolding, Boolean, 50);
  const finished = ({ keys }) =>
    watch(
      () => progress(keys),
      (done) => done >= 1,
      300,
    );
  const unfinished = async ({ keys }) => expect(await progress(keys)).toBeLessThan(1);
  await Promise.all(topology.groups.map((group) => stage.startConsumer(group)));

  // The only bridge dies with its locks, and with sends that SQS has stored and not answered.
  const first = await send(KEYS);
  brake.applyAfter(20);
  const doomed = await stage.startBridge({ sqs: brake.endpoint });
  await held();
  await doomed.kill();
  brake.release();
  await unfinished(first);
  const bridges = await Promise.all([3, 4].map((runSeconds) => stage.startBridge({ runSeconds, sqs: brake.endpoint })));
  await finished(first);

  // Every server dies, which loses the locks and the latest commits.
  brake.applyAfter(20);
  const second = await send(KEYS);
  await held();
  await broker.kill();
  brake.release();
  await unfinished(second);
  await broker.restart();
  await finished(second);

  // A master stops with a backlog. The producer then uses only the other master, whose queues go on.
  brake.applyAfter(0);
  const stranded = await send(KEYS);
  await held();
  await broker.command('stop broker-a');
  brake.release();
  await finished(await send(KEYS / 2));
  await unfinished(stranded);
  const logs = () => bridges.map((bridge) => bridge.output()).join('');
  await watch(() => logs().includes('The master of broker-a is down'), Boolean);

  // Only the second name server hears of its return.
  await broker.command('stop name-server-1');
  await broker.command('start broker-a');
  await finished(stranded);
  await Promise.all(bridges.map((bridge) => bridge.kill('SIGTERM')));
  await expectEachOnceAndInOrder();

  // As in docs/from-java.md. The offsets are on the masters, where RocketMQ's own tools find them.
  await broker.command('start name-server-1');
  expect(await broker.mqadmin('consumerProgress', '-g', 'in-order')).toContain('CODE: 17');
  for (const [group, topic] of Object.entries(TOPICS)) {
    await broker.mqadmin('updateTopic', '-c', 'DefaultCluster', '-t', `%RETRY%${group}`, '-r', '1', '-w', '1');
    const report = await broker.mqadmin('consumerProgress', '-g', group);
    expect(report.match(new RegExp(`^${topic} +broker-[ab] `, 'gm'))).toHaveLength(4);
    expect(report).toContain('Diff Total: 0');
  }
});
