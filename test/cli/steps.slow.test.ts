import { expect, test } from 'vitest';
import { runCli, temporaryFolder } from '../support/cli.ts';
import { consumerSource, SETTINGS } from '../support/project-files.ts';

test("a local run's timeline says which steps each attempt made or reused", async () => {
  const before = `
    await context.step('charge', () => 1);
    await context.step('book', () => { if (context.attempt === 1) throw new Error('full'); });`;
  const files = { 'splashdown.config.ts': SETTINGS, 'functions/consumers/c.ts': consumerSource({ before }) };
  const { stdout } = await runCli(['invoke', 'counter', '--data', '{"id":"A1"}'], {
    cwd: await temporaryFolder(files),
  });
  expect(stdout).toContain('attempt 1 failed, retry in 10s: full [steps: charge done, book unknown]\n');
  expect(stdout).toContain('handled on attempt 2 [steps: charge reused, book done]\n');
});
