import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bundle } from '../../lib/cdk/bundle.ts';
import { runCommand, temporaryFolder } from '../support/cli.ts';
import { toolPath } from '../support/tools.ts';
import { BOMBS, LIMIT } from './frames.ts';

const ENTRY = `
  import { readFileSync } from 'node:fs';
  import { inflate } from './lib/rocketmq/inflate.ts';
  import { BOMBS } from './test/rocketmq/frames.ts';
  const errors = Object.values(BOMBS).map(([make]) => {
    try { return inflate(make()).length; } catch (error) { return error.message; }
  });
  const size = inflate(readFileSync('test/rocketmq/java-bodies/${LIMIT}.zstd')).length;
  console.log(JSON.stringify({ errors, size, peakMiB: process.resourceUsage().maxRSS / 1024 }));`;

test("bundled, on Lambda's Node and without fetch, every bomb is refused within the bridge's memory", async () => {
  const { folder } = await bundle('inflate', ENTRY, { root: process.cwd(), folder: await temporaryFolder({}) });
  const noFetch = 'data:text/javascript,globalThis.fetch = () => process.exit(1)';
  const { stdout, stderr } = await runCommand(await toolPath('node'), ['--import', noFetch, join(folder, 'index.mjs')]);
  expect(stdout, stderr).not.toBe('');
  const { errors, size, peakMiB } = JSON.parse(stdout);
  expect(errors).toEqual(Object.values(BOMBS).map(([, error]) => expect.stringContaining(error)));
  expect(size).toBe(LIMIT);
  expect(peakMiB).toBeLessThan(256);
});
