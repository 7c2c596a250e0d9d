import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { CHECKOUT, runCli, startCli, temporaryFolder } from '../support/cli.ts';
import { type RunningProcess, startProcess } from '../support/processes.ts';
import { consumerSource, SETTINGS } from '../support/project-files.ts';

const FILE = 'functions/consumers/c.ts';
/** The line of `before`. */
const LINE = '8';
/** Longer than the timeout of 3 s, and than the lease. */
const HOLD_MS = '9000';

const project = (before: string) =>
  temporaryFolder({
    'splashdown.config.ts': SETTINGS,
    [FILE]: consumerSource({ options: `timeout: '3s', retry: { max: 1 }`, before }),
  });
const waits = 'await new Promise((done) => setTimeout(done, 50));';

const started = async (starting: Promise<RunningProcess>) => {
  const running = await starting;
  onTestFinished(() => running.kill());
  return running;
};

async function attach(target: RunningProcess, cwd: string) {
  const address = () => target.output().match(/ws:\/\/127\.0\.0\.1\S+/)?.[0];
  await expect.poll(address, { timeout: 60_000 }).toBeDefined();
  const client = ['--experimental-websocket', '--import', 'tsx', 'test/support/debugger-client.ts'];
  const args = [...client, address(), join(cwd, FILE), LINE, HOLD_MS];
  return started(startProcess(process.execPath, args, { cwd: CHECKOUT, ready: /Attached/ }));
}

const stopsOf = (client: RunningProcess) => client.output().match(/^Stopped .*/gm);
const invokeArgs = ['invoke', 'counter', '--data', '{"id":"A1"}'];

async function debugInvoke(before: string) {
  const cwd = await project(before);
  const args = ['--inspect-brk=127.0.0.1:0', join(CHECKOUT, 'bin/splashdown.js'), ...invokeArgs];
  const invoke = await started(startProcess(process.execPath, args, { cwd }));
  const client = await attach(invoke, cwd);
  await invoke.exited;
  return { cwd, output: invoke.output(), stops: stopsOf(client) };
}

test('under invoke, a breakpoint binds in the TypeScript file, and holding it costs the handler no time', async () => {
  const { cwd, output, stops } = await debugInvoke(waits);

  expect(output).toMatch(/^0s +1 +SEEN +A1 +handled$/m);
  // By default, VS Code reads the source maps only of scripts in the workspace.
  expect(stops).toEqual([expect.stringMatching(`^Stopped in ${pathToFileURL(cwd)}/.*\\.mjs at A1$`)]);
});

test('so it is under dev, with a debugger that a signal lets in later, and the clock then catches up', async () => {
  const cwd = await project(`${waits} context.log.info('Behind', { ms: Date.now() - context.now() });`);
  const env = { NODE_OPTIONS: '--inspect-port=127.0.0.1:0' };
  const dev = await started(startCli(['dev'], { cwd, env, ready: /Ready/ }));
  process.kill(dev.pid, 'SIGUSR1');
  const client = await attach(dev, cwd);
  const send = async (id: string) => {
    await runCli(['send', 'TOPIC', '--tag', 'SEEN', '--data', JSON.stringify({ id })], { cwd });
    await expect.poll(dev.output, { timeout: 60_000 }).toMatch(new RegExp(`"key":"${id}".*"outcome"`));
  };
  await send('A1');
  await client.kill();
  await send('A2');

  expect(stopsOf(client)).toHaveLength(1);
  expect(dev.output().match(/"outcome":"\w+"|A function failed/g)).toEqual(Array(2).fill('"outcome":"handled"'));
  const [held, later] = [...dev.output().matchAll(/"ms":(-?\d+)/g)].map(([, ms]) => Number(ms));
  expect(later).toBeLessThan(held - 5_000);
});

test.each([
  ['waits for ever', 'await new Promise(() => {});'],
  ['blocks the process', `for (const end = Date.now() + 4_000; Date.now() < end; ); ${waits}`],
])('without a debugger, a handler that %s times out', async (_, hang) => {
  const cwd = await project(`if (context.attempt === 1) { ${hang} }`);
  const [{ attempts, outcome }] = JSON.parse((await runCli([...invokeArgs, '--json'], { cwd })).stdout).messages;

  expect(outcome).toBe('handled');
  expect(attempts.at(-1).at).toBeGreaterThan(3);
});
