import { expect, onTestFinished, test } from 'vitest';
import { CHECKOUT, runCli } from '../support/cli.ts';
import { startProcess } from '../support/processes.ts';

test('the demo ends with exact figures, and --console keeps its data open to operators', async () => {
  const args = ['--import', 'tsx', 'demo/main.ts', '--orders', '20', '--console'];
  const demo = await startProcess(process.execPath, args, { cwd: CHECKOUT, ready: /Ctrl-C stops/ });
  onTestFinished(() => demo.kill('SIGINT'));

  expect(demo.output()).toMatch(/^points +22 +19 +2 +0 +1 +0 +0$/m);
  expect(demo.output()).toMatch(/^notification +41 +39 +2 +3 +0 +0 +0$/m);
  expect(demo.output()).toContain('Nothing was lost or doubled');
  expect((await fetch(demo.output().match(/http:\S+/)[0])).status).toBe(200);
  expect((await runCli(['dlq', 'list', '--local'], { cwd: CHECKOUT })).stdout).toMatch(/points.*cents/);
});
