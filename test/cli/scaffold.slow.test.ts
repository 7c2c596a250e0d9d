import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { invoke } from '../../lib/testing/index.ts';
import { runCli, temporaryFolder } from '../support/cli.ts';
import { consumerSource, SETTINGS } from '../support/project-files.ts';

test('add writes a consumer that runs, under a name that a file may have', async () => {
  const cwd = await temporaryFolder({ 'splashdown.config.ts': SETTINGS });
  const { stdout } = await runCli(['add', 'a|b%', '--topic', 'REFUNDS', '--ordered'], { cwd });

  expect(stdout).toMatch(/^Wrote functions\/consumers\/[\w-]+\.ts\nWrote test\/[\w-]+\.test\.ts\n$/);
  expect((await invoke('a|b%', { root: cwd, data: { id: 'A1' } })).messages).toMatchObject([{ outcome: 'handled' }]);
});

test.each([
  ['counter', 'functions/consumers/c.ts has the group "counter" already'],
  ['c', 'functions/consumers/c.ts exists already'],
  ['../up', 'RocketMQ allows 1 to 255 letters'],
])('add %s is refused, and changes nothing', async (group, message) => {
  const cwd = await temporaryFolder({ 'splashdown.config.ts': SETTINGS, 'functions/consumers/c.ts': consumerSource() });

  expect(await runCli(['add', group, '--topic', 'T'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
  expect(await readFile(join(cwd, 'functions/consumers/c.ts'), 'utf8')).toBe(consumerSource());
  expect(await readdir(cwd)).toEqual(['functions', 'splashdown.config.ts']);
});

test('a second value for an option is refused, where it would replace the first', async () => {
  const cwd = await temporaryFolder({ 'splashdown.config.ts': SETTINGS });

  expect(await runCli(['add', 'fees', '--topic', 'A', '--topic', 'B'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--topic takes one value, but was given A and B'),
  });
  expect(await readdir(cwd)).toEqual(['splashdown.config.ts']);
});

test('init leaves a folder that has files alone', async () => {
  const cwd = await temporaryFolder({ 'package.json': '{}' });

  expect(await runCli(['init', '.'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is not empty'),
  });
  expect(await readdir(cwd)).toEqual(['package.json']);
});
