import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reviewTables, TABLE_RECORD } from '../../lib/cdk/table-record.ts';
import { runCommand, temporaryFolder } from '../support/cli.ts';
import { topologyFor } from '../support/harness.ts';

const byUser = { partitionKey: 'userId' };
const byShop = { partitionKey: 'shop' };
const numbered = { partitionKey: { name: 'userId', type: 'number' } };

async function project() {
  const root = await temporaryFolder();
  async function synth(more, { stage = {}, synthesizedBefore = false, level = 'warning' } = {}) {
    const { topology } = topologyFor([], { tables: { orders: { partitionKey: 'id', ...more } }, stage });
    const notices = await reviewTables(root, topology, synthesizedBefore);
    return notices.flatMap((notice) => (notice.level === level ? notice.text : [])).join('\n');
  }
  async function commit() {
    const who = ['-c', 'user.name=a', '-c', 'user.email=a@example.com', '-c', 'commit.gpgsign=false'];
    for (const args of [['init'], ['add', '.'], [...who, 'commit', '-m', 'Deploy']]) {
      expect(await runCommand('git', args, { cwd: root })).toMatchObject({ code: 0 });
    }
  }
  return { path: join(root, TABLE_RECORD), synth, commit };
}

test.each([
  [{}, { indexes: { byUser, byShop } }, 'add byShop, then add byUser'],
  [{ indexes: { byUser, byShop } }, {}, 'remove byShop, then remove byUser'],
  [{ indexes: { old: byUser } }, { indexes: { byUser } }, 'add byUser, then remove old'],
  [{ indexes: { old: numbered } }, { indexes: { byUser } }, 'remove old, then add byUser'],
  [
    { indexes: { byUser } },
    { indexes: { byUser: { ...byUser, sortKey: 'at' } } },
    'add the new index under another name',
  ],
  [{ indexes: { byUser } }, { indexes: { byUser: { ...byUser, projection: 'keys' } } }, 'holding only keys'],
  [{ indexes: { byUser } }, { indexes: { byUser: numbered } }, 'remove byUser, deploy, convert the stored values'],
  [{}, { sortKey: 'line' }, 'from (id: string) to (id: string, line: string). That takes a new table'],
  [{ ttlAttribute: 'ttl' }, { ttlAttribute: 'until' }, 'An hour later, give the new name'],
  [{ ttlAttribute: 'ttl' }, {}, "Keep ttlAttribute: 'ttl', add ttlEnabled: false"],
])('from %j to %j, synth warns until the change is undone', async (before, after, steps) => {
  const { synth } = await project();
  expect(await synth(before)).toBe('');
  for (const _try of [1, 2]) expect(await synth(after)).toContain(steps);
  expect(await synth(before)).toBe('');
});

test('the steps that synth gives lead past it', async () => {
  const { synth } = await project();
  const steps = [
    { ttlAttribute: 'ttl' },
    { ttlAttribute: 'ttl', ttlEnabled: false },
    { ttlAttribute: 'until' },
    { ttlAttribute: 'until', indexes: { byUser: { ...byUser, projection: ['a', 'b'] } } },
    { ttlAttribute: 'until', indexes: { byShop, byUser: { ...byUser, projection: ['b', 'id', 'a'] } } },
    { ttlAttribute: 'until', indexes: { byShop } },
  ];
  for (const step of steps) expect(await synth(step)).toBe('');
});

test('two steps with a synth between them still warn, until the record of the first is committed', async () => {
  const { synth, commit } = await project();
  await synth({});
  await commit();
  for (const _try of [1, 2]) {
    expect(await synth({ indexes: { byUser } }, { level: 'info' })).toContain('fills the new index byUser of orders');
  }
  for (const _try of [1, 2]) expect(await synth({ indexes: { byUser, byShop } })).toContain('commit that file');
  await commit();
  expect(await synth({ indexes: { byUser, byShop } })).toBe('');
});

test('a table that was never deployed is forgotten as the warning says', async () => {
  const { synth, path } = await project();
  await synth({});
  expect(await synth({ sortKey: 'line' })).toContain('delete "orders" under "test-dev"');
  await writeFile(path, '{ "test-dev": {}, "test-prod": {} }');
  expect(await synth({ sortKey: 'line' }, { synthesizedBefore: true })).toBe('');
  expect(Object.keys(JSON.parse(await readFile(path, 'utf8')))).toEqual(['test-dev', 'test-prod']);
});

test('the tables of a stage from before the record count as having no index', async () => {
  const { synth } = await project();
  const both = { indexes: { byUser, byShop } };
  for (const _try of [1, 2]) expect(await synth(both, { synthesizedBefore: true })).toContain('one at a time');
});

test('an existing table may be declared anew, since no deploy changes it', async () => {
  const { synth } = await project();
  const stage = { existingTables: { orders: 'legacy' } };
  await synth({}, { stage });
  expect(await synth({ sortKey: 'line', indexes: { byUser, byShop } }, { stage })).toBe('');
});
