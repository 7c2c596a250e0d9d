import { expect, test } from 'vitest';
import { runCommand } from '../support/cli.ts';
import { toolPath } from '../support/tools.ts';

// Versions of Node differ in which context a promise's failure is reported in.
test("work that is not awaited is followed just the same on Lambda's version of Node", async () => {
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', 'test/consumer/unawaited.test.ts'];
  expect(await runCommand(await toolPath('node'), vitest)).toMatchObject({ code: 0 });
});
