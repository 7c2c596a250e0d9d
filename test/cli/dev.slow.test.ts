import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startEmbeddedBroker } from '../../lib/local/broker/embedded-broker.ts';
import { runCli, startCli, temporaryFolder } from '../support/cli.ts';
import { freePort } from '../support/ports.ts';
import { consumerSource, SETTINGS } from '../support/project-files.ts';

const FILE = 'functions/consumers/c.ts';
/** Its stage has only name servers, which a local run never contacts. */
const project = (consumer) =>
  temporaryFolder({
    'splashdown.config.ts': SETTINGS.replace('endpoints', 'nameServers'),
    [FILE]: consumerSource(consumer),
  });

test('dev takes what is sent, reloads a changed file, outlives a broken one, and serves operators', async () => {
  const cwd = await project({ before: `if (payload.bad) throw new PermanentError('bad');` });
  const dev = await startCli(['dev', '--json'], { cwd, ready: /Ready/ });
  onTestFinished(() => dev.kill());
  const shows = (pattern) => expect.poll(dev.output, { timeout: 60_000 }).toMatch(pattern);
  const send = (tag, data) => runCli(['send', 'TOPIC', '--tag', tag, '--data', JSON.stringify(data)], { cwd });

  expect((await send('SEEN', [{ id: 'A1' }, { id: 'A2', bad: true }])).stdout).toBe('Sent 2 messages to TOPIC.\n');
  await shows(/Ticket opened/);
  expect((await runCli(['dlq', 'list', '--local'], { cwd })).stdout).toContain('A2');
  expect((await fetch(dev.output().match(/http:\S+/)[0])).status).toBe(200);

  await writeFile(join(cwd, FILE), 'export default consumer({');
  await shows(/The last good functions\/consumers\/c\.ts keeps running/);
  await writeFile(join(cwd, FILE), consumerSource({ tag: 'NEW', add: 5 }));
  await shows(/Reloaded functions\/consumers\/c\.ts\.\n/);
  expect((await send('SEEN', { id: 'A0' })).stderr).toContain('No group subscribes to 1 of them');
  await send('NEW', { id: 'A3' });
  await shows(/"key":"A3".*"Handled"/);

  await dev.kill('SIGINT');
  expect(JSON.parse(dev.output().match(/^\{\n.*^\}/ms)[0]).tables.seen).toEqual([
    { id: 'A1', times: 1 },
    { id: 'A3', times: 5 },
  ]);
  expect(existsSync(join(cwd, '.splashdown/run.json'))).toBe(false);
  expect((await send('NEW', { id: 'A4' })).stderr).toContain('Nothing is running locally');
});

test('--until-idle drains another broker, and reports as invoke does', async () => {
  const broker = await startEmbeddedBroker({ topics: { TOPIC: {} }, groups: { counter: {} } });
  onTestFinished(() => broker.stop());
  const cwd = await project();
  const input = '{"id":9007199254740993}\n{"id":"A2"}\n{"id":"A2"}\n';
  await runCli(['send', 'TOPIC', '--tag', 'SEEN', '--broker', broker.endpoint], { cwd, input });
  const { code, stdout } = await runCli(['dev', FILE, '--broker', broker.endpoint, '--until-idle', '--json'], { cwd });

  const { messages, tables } = JSON.parse(stdout);
  expect(messages.map(({ key }) => key)).toEqual(['9007199254740993', 'A2', 'A2']);
  expect(messages.map(({ outcome }) => outcome).sort()).toEqual(['duplicate', 'handled', 'handled']);
  expect(tables.seen).toEqual([
    { id: '9007199254740993', times: 1 },
    { id: 'A2', times: 1 },
  ]);
  expect([code, broker.backlog('counter', 'TOPIC')]).toEqual([0, 0]);
});

test('a broker that is not there, or lacks the group, ends dev with the cause', async () => {
  const broker = await startEmbeddedBroker({ topics: { TOPIC: {} } });
  onTestFinished(() => broker.stop());
  const cwd = await project();
  const closed = `127.0.0.1:${await freePort()}`;

  expect(await runCli(['dev', '--broker', closed], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(closed),
  });
  expect(await runCli(['dev', '--broker', broker.endpoint], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('mqadmin updateSubGroup'),
  });
});

test('a wrong --name-server ends dev and send with the cause', async () => {
  const proxy = await startEmbeddedBroker({ topics: { TOPIC: {} }, groups: { counter: {} } });
  onTestFinished(() => proxy.stop());
  const cwd = await project();
  const closed = `127.0.0.1:${await freePort()}`;
  const cases = [
    [['dev', '--name-server', 'localhost'], 'Give HOST:PORT of a name server'],
    [['dev', '--name-server', closed, '--broker-port', '1'], 'cannot be used with'],
    [['dev', '--name-server', closed], `The name server at ${closed} cannot be reached`],
    [['dev', '--name-server', closed, '--broker', proxy.endpoint], `The name server at ${closed} cannot be reached`],
    [['send', 'TOPIC', '--data', '{}', '--name-server', proxy.endpoint], `Use --broker ${proxy.endpoint}`],
  ] as const;

  for (const [args, cause] of cases)
    expect(await runCli([...args], { cwd })).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
});
