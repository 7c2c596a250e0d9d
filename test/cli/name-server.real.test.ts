import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { openCluster } from '../../lib/rocketmq/classic/cluster.ts';
import { queueReader } from '../../lib/rocketmq/classic/reader.ts';
import { plainClassicConnection } from '../../lib/rocketmq/connection.ts';
import { EVERY_MESSAGE } from '../../lib/topology/subscription.ts';
import { CHECKOUT, runCli, startCli, temporaryFolder } from '../support/cli.ts';
import { startProcess } from '../support/processes.ts';
import { consumerSource, SETTINGS } from '../support/project-files.ts';
import { type RealBroker, startRealBroker } from '../support/real-broker.ts';

const FILE = 'functions/consumers/c.ts';
const TOPICS = ['FIRST', 'SECOND', 'BACKLOG', 'BUSY'];
const source = (group: string, topic: string) => consumerSource({ group, options: `topic: '${topic}'` });
const project = (group: string, topic: string) =>
  temporaryFolder({ 'splashdown.config.ts': SETTINGS, [FILE]: source(group, topic) });
const refusal = (pattern: RegExp) => ({ code: 2, stderr: expect.stringMatching(pattern) });

let broker: RealBroker;
let there: string[];
beforeAll(async () => {
  broker = await startRealBroker({
    version: '4.9.7',
    topics: Object.fromEntries(TOPICS.map((topic) => [topic, {}])),
    groups: { reloaded: {}, behind: {}, locked: {}, java: {} },
    settings: { autoCreateSubscriptionGroup: 'false' },
  });
  there = ['--name-server', broker.nameServer];
});
afterAll(() => broker?.stop());

test('dev takes what is sent, follows a reload to another topic, and leaves its queues to the next run', async () => {
  const cwd = await project('reloaded', 'FIRST');
  const send = (topic: string, id: string, ...flags: string[]) =>
    runCli(['send', topic, '--tag', 'SEEN', '--data', JSON.stringify({ id }), ...flags], { cwd });
  await send('SECOND', 'early', ...there);
  const dev = await startCli(['dev', ...there, '--json'], { cwd, ready: /Ready/ });
  onTestFinished(() => dev.kill());
  const shows = (pattern) => expect.poll(dev.output, { timeout: 60_000 }).toMatch(pattern);

  await send('FIRST', 'A1');
  await shows(/"key":"A1".*"Handled"/);
  await writeFile(join(cwd, FILE), source('reloaded', 'MISSING'));
  await shows(/no route to the topic MISSING.*The last good/s);
  await writeFile(join(cwd, FILE), source('reloaded', 'SECOND'));
  await shows(/"key":"early".*"Handled"/);
  await dev.kill('SIGINT');
  expect(JSON.parse(dev.output().match(/^\{\n.*^\}/ms)[0]).tables.seen).toEqual([
    { id: 'A1', times: 1 },
    { id: 'early', times: 1 },
  ]);

  await send('SECOND', 'late', ...there);
  const next = await runCli(['dev', ...there, '--until-idle', '--json'], { cwd });
  expect(JSON.parse(next.stdout).tables.seen, next.stderr).toEqual([{ id: 'late', times: 1 }]);
});

test('--until-idle ends with every queue read, though some hold only messages that the filter leaves out', async () => {
  const cwd = await project('behind', 'BACKLOG');
  const message = (tag: string, shard: string, id: number) => ({ tag, shard, body: JSON.stringify({ id: `${id}` }) });
  const unwanted = Array.from({ length: 2_000 }, (_, at) => message('OTHER', `${at % 2}`, at));
  const wanted = Array.from({ length: 40 }, (_, at) => message('SEEN', '0', at));
  await broker.produce('BACKLOG', [...unwanted, ...wanted], { mode: 'selector' });
  const { code, stdout, stderr } = await runCli(['dev', ...there, '--until-idle', '--json'], { cwd });

  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout).tables.seen).toEqual(wanted.map((_, at) => ({ id: `${at}`, times: 1 })));
});

test('dev names a missing topic or group', async () => {
  expect(await runCli(['dev', ...there], { cwd: await project('locked', 'MISSING') })).toMatchObject(
    refusal(/no route to the topic MISSING/),
  );
  expect(await runCli(['dev', ...there], { cwd: await project('misspelt', 'BUSY') })).toMatchObject(
    refusal(/has no group misspelt\. Create it: mqadmin updateSubGroup/),
  );
});

test('dev does not wait for queues that another run has locked, and keeps none of the others', async () => {
  const cluster = openCluster(plainClassicConnection(broker.nameServer));
  const reader = queueReader(cluster, { site: 'main', group: 'locked', topic: 'BUSY', filter: EVERY_MESSAGE });
  const [{ name, master }] = await reader.route();
  const other = reader.at(name, master);
  await other.lock([2]);
  const renewing = setInterval(() => other.lock([2]).catch(() => {}), 500);
  onTestFinished(() => {
    clearInterval(renewing);
    cluster.close();
  });

  expect(await runCli(['dev', ...there], { cwd: await project('locked', 'BUSY') })).toMatchObject(
    refusal(/group locked has locked 1 of the 4 queues of BUSY on broker-a\. If it was killed, .* 60 s/),
  );
  expect((await other.lock([0, 1, 2, 3])).sort()).toEqual([0, 1, 2, 3]);
});

test('dev names the live Java consumers of its group', async () => {
  const args = [
    '--version',
    '4.9.7',
    '--namesrv-port',
    `${broker.nameServerPort}`,
    '--topic',
    'BUSY',
    '--group',
    'java',
  ];
  const java = await startProcess(join(CHECKOUT, 'broker/consume.sh'), args, { ready: /^READY/m });
  onTestFinished(() => java.kill());

  expect(await runCli(['dev', ...there], { cwd: await project('java', 'BUSY') })).toMatchObject(
    refusal(/The group java has other consumers: \S+@/),
  );
});

test("a name server's port given to --broker, or a broker's own port, is told apart", async () => {
  const cluster = openCluster(plainClassicConnection(broker.nameServer));
  const [{ master }] = await cluster.route('BUSY').finally(cluster.close);
  const cwd = await project('locked', 'BUSY');

  expect(await runCli(['dev', '--broker', broker.nameServer], { cwd })).toMatchObject(
    refusal(RegExp(`is a name server, not a gRPC proxy\\. Use --name-server ${broker.nameServer}`)),
  );
  expect(await runCli(['send', 'BUSY', '--data', '{}', '--name-server', master], { cwd })).toMatchObject(
    refusal(/is a broker's own port/),
  );
});
