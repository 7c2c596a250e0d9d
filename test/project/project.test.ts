import { join } from 'node:path';
import { expect, test } from 'vitest';
import { localTopology } from '../../lib/local/local-topology.ts';
import { loadGroups } from '../../lib/project/load-groups.ts';
import { loadProject } from '../../lib/project/project.ts';
import { temporaryFolder } from '../support/cli.ts';
import { consumerSource, SETTINGS } from '../support/project-files.ts';

const project = (files) => temporaryFolder({ 'splashdown.config.ts': SETTINGS, ...files });

test('consumers are found by folder from anywhere in the project, and tests are not consumers', async () => {
  const root = await project({
    'functions/consumers/b.ts': consumerSource({ group: 'second' }),
    'functions/consumers/a.ts': `\uFEFF${consumerSource({ group: 'first' }).replaceAll('\n', '\r\n')}`,
    'functions/consumers/a.test.ts': 'throw new Error()',
  });
  const { consumers } = await loadProject({ root: join(root, 'functions') });

  expect(consumers.map(({ file, consumer }) => [file, consumer.options.group])).toEqual([
    ['functions/consumers/a.ts', 'first'],
    ['functions/consumers/b.ts', 'second'],
  ]);
});

test('a consumer file may lie outside the project, and knows the files that it imports', async () => {
  const elsewhere = await temporaryFolder({
    'name.ts': `export const name = 'far';`,
    'far away.ts': `import { name } from './name.ts';\n${consumerSource({ options: 'group: name' })}`,
  });
  const { consumers } = await loadGroups([join(elsewhere, 'far away.ts')], await project());

  expect(consumers[0].consumer.options.group).toBe('far');
  expect(consumers[0].sources.toSorted()).toEqual([join(elsewhere, 'far away.ts'), join(elsewhere, 'name.ts')]);
});

test.each([
  ['export default consumer({', /functions\/consumers\/a\.ts:1:\d+: .*does not compile/s],
  [`import 'left-out';`, /a\.ts:1:8: Could not resolve "left-out".*install what it imports/s],
  ['export const shared = 1;', /a\.ts: the default export is not a consumer/],
  [`throw new Error('no database');`, /a\.ts threw when it was imported: Error: no database/],
  [consumerSource({ options: 'retyr: {}' }), /a\.ts: retyr is not an option\. Use .*retry/],
  [consumerSource({ options: `retry: { delays: ['13h'] }` }), /a\.ts: retry\.delays\[0\] is "13h", but .* 12h/],
])('a wrong consumer file is refused with its place and the cause: %#', async (source, message) => {
  const root = await project({ 'functions/consumers/a.ts': source });

  await expect(loadProject({ root }).then(localTopology)).rejects.toMatchObject({
    name: 'InputError',
    message: expect.stringMatching(message),
  });
});

test('an unknown group lists those that exist', async () => {
  const root = await project({ 'functions/consumers/a.ts': consumerSource({ group: 'points' }) });

  await expect(loadGroups(['pionts'], root)).rejects.toThrow('has the group "pionts". Use points,');
});

test("a production stage's overrides reach a local run only when it is named", async () => {
  const root = await project({
    'functions/consumers/a.ts': consumerSource({ group: 'a' }),
    'splashdown.config.ts': `export default { name: 'shop', tables: { seen: { partitionKey: 'id' } }, stages: { prod: {
      production: true,
      brokers: { main: { endpoints: ['127.0.0.1:1'] } },
      groups: { a: { environment: { SERVICE: 'real' } }, notLoaded: {} },
    } } };`,
  });
  const loaded = await loadProject({ root });

  expect(localTopology(loaded).groups[0].function.environment).toEqual({});
  expect(localTopology(loaded, 'prod').groups[0].function.environment).toEqual({ SERVICE: 'real' });
});
