import { expect, onTestFinished, test } from 'vitest';
import { CHECKOUT, runCommand } from '../support/cli.ts';
import { startProcess } from '../support/processes.ts';
import { type RealBrokerOptions, startRealBroker } from '../support/real-broker.ts';

async function startExampleBroker(options: RealBrokerOptions = {}) {
  const broker = await startRealBroker({
    topics: { ORDER_TOPIC: { type: 'MIXED' }, POINTS_TOPIC: {} },
    groups: { inventory: {}, notification: {}, orders: {}, points: {}, timeline: { ordered: true } },
    ...options,
  });
  onTestFinished(() => broker.stop());
  return broker;
}

async function expectExactDemo(...flags: string[]) {
  const { code, stdout, stderr } = await runCommand('npm', ['start', '--', ...flags, '--orders', '50']);

  expect(stdout, stderr).toMatch(/^points +55 +49 +5 +0 +1 +0 +0$/m);
  expect(stdout).toMatch(/^timeline +165 +150 +15 +0 +0 +0 +0$/m);
  expect(stdout).toContain('Nothing was lost or doubled');
  expect(code).toBe(0);
}

test('the demo is exact on a real broker over gRPC', async () => {
  await expectExactDemo('--broker', (await startExampleBroker()).endpoint);
});

test('the demo is exact on 4.9, and again straight after a run that ended or was interrupted', async () => {
  const { nameServer } = await startExampleBroker({ version: '4.9.7', masters: 2 });
  await expectExactDemo('--name-server', nameServer);

  const args = ['--import', 'tsx', 'demo/main.ts', '--name-server', nameServer, '--orders', '2000'];
  const interrupted = await startProcess(process.execPath, args, { cwd: CHECKOUT, ready: /\d+ sent, / });
  await interrupted.kill('SIGINT');
  expect(interrupted.output()).toContain('The demo was stopped before its end.');

  await expectExactDemo('--name-server', nameServer);
});
