import { expect, onTestFinished, test } from 'vitest';
import { PermanentError } from '../../lib/core/errors.ts';
import { writeRunFile } from '../../lib/local/run-file.ts';
import { runCli, startCli, temporaryFolder } from '../support/cli.ts';
import { points } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

const PROJECT = {
  'splashdown.config.ts': `export default { name: 'test', stages: {} };`,
  'functions/consumers/points.ts': `import * as z from 'zod';
    import { consumer } from 'splashdown';
    export default consumer({ group: 'points', topic: 'ORDERS' }).on('PAID', z.any(), { key: String, handle() {} });`,
};

async function running() {
  const harness = await startHarness([points({}, () => Promise.reject(new PermanentError('no \x1b[2Juser')))]);
  const cwd = await temporaryFolder(PROJECT);
  const { endpoint, region, credentials } = { ...harness.embedded.aws, endpoint: harness.embedded.endpoint };
  const { topology, platform } = harness.stage;
  writeRunFile(cwd, { aws: { endpoint, region, credentials }, resources: platform.resources, topology, clockAhead: 0 });
  return { harness, cwd };
}

test('status exits with 0 while all is well, and then names the trouble and the next step', async () => {
  const { harness, cwd } = await running();
  expect(await runCli(['status', '--local'], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Nothing needs a person.'),
  });
  await harness.send('PAID', { orderId: 'A1' });
  await harness.settle();
  expect(await runCli(['status', 'points', '--local'], { cwd })).toEqual({
    code: 1,
    stderr: '',
    stdout: String.raw`GROUP   STATE    BACKLOG  IN FLIGHT  GIVEN UP  PARKED  ON BROKER
points  running        0          0         1       0  unknown

The lag on the broker is not fully known: The site main has no nameServers.

points: 1 given up
  Error: no \u001b[2Juser
  Sample key: A1
  Run: splashdown dlq list --group points --local
  Runbook: docs/monitoring.md#opentickets
`,
  });
  const { stdout } = await runCli(['status', '--local', '--json'], { cwd });
  expect(JSON.parse(stdout)).toMatchObject({
    groups: [{ open: { count: 1 } }],
    findings: [{ kind: 'openTickets', key: 'A1' }],
  });
  expect(await runCli(['status', 'pints', '--local'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Use points.'),
  });
});

test('metrics serves until it is interrupted', async () => {
  const server = await startCli(['metrics', '--local', '--port', '0'], {
    cwd: (await running()).cwd,
    ready: /\/metrics\n/,
  });
  onTestFinished(() => server.kill());
  const [url] = /http:\S+/.exec(server.output());
  expect(await (await fetch(url)).text()).toContain('rocketmq_dlq_messages{group="points"} 0');
  await server.kill('SIGINT');
  expect(await server.exited).toBe(0);
});
