import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { guardQueues, QUEUE_RECORD } from '../../lib/cdk/queue-record.ts';
import { settingsSchema } from '../../lib/topology/settings.ts';
import { deriveTopology } from '../../lib/topology/topology.ts';
import { temporaryFolder } from '../support/cli.ts';
import { points } from '../support/groups.ts';

const POINTS = { group: 'points' };
const BILLING = { group: 'billing' };

function guard(root, groups, stage = {}, name = 'shop') {
  const prod = { production: true, brokers: { main: { endpoints: ['mq:8081'] } }, ...stage };
  const settings = settingsSchema.parse({ name, stages: { prod } });
  const files = groups.map((options) => ({ file: `${options.group}.ts`, consumer: points({ uses: {}, ...options }) }));
  return guardQueues(root, deriveTopology(settings, 'prod', files), settings.stages.prod);
}

async function deployed() {
  const root = await temporaryFolder();
  await guard(root, [POINTS, BILLING]);
  return root;
}

const recorded = async (root) => JSON.parse(await readFile(join(root, QUEUE_RECORD), 'utf8'));

test('a new group is added to the record, and other stages keep theirs', async () => {
  const root = await temporaryFolder({
    [QUEUE_RECORD]: '\uFEFF{\r\n"eu": {"shop-eu-queue-points": "points"}\r\n}\r\n',
  });
  await guard(root, [POINTS]);
  await guard(root, [POINTS, BILLING]);
  expect(await recorded(root)).toEqual({
    eu: { 'shop-eu-queue-points': 'points' },
    prod: { 'shop-prod-queue-billing': 'billing', 'shop-prod-queue-points': 'points' },
  });
});

test.each([
  ['deleting a file', [BILLING], {}, 'shop', 'no consumer file has the group "points" any more'],
  ['renaming a group', [{ group: 'loyalty' }, BILLING], {}, 'shop', 'no consumer file has the group "points" any more'],
  ['flipping ordered', [{ ...POINTS, ordered: true }, BILLING], {}, 'shop', 'points.ts now has another queue'],
  ['renaming the project', [POINTS, BILLING], {}, 'store', 'points.ts now has another queue'],
  ['leaving production too', [BILLING], { production: false }, 'shop', 'no consumer file has the group "points"'],
])('%s stops synth, every time', async (_, groups, stage, name, cause) => {
  const root = await deployed();
  for (const _try of [1, 2])
    await expect(guard(root, groups, stage, name)).rejects.toThrow(`shop-prod-queue-points: ${cause}`);
});

test('the steps that synth gives lead past it', async () => {
  const root = await deployed();
  await expect(guard(root, [BILLING])).rejects.toThrow(
    /draining: \['points'\].*retiredQueues: \['shop-prod-queue-points'\]/s,
  );
  await guard(root, [POINTS, BILLING], { draining: ['points'] });
  await guard(root, [BILLING], { retiredQueues: ['shop-prod-queue-points'] });
  expect(await recorded(root)).toEqual({ prod: { 'shop-prod-queue-billing': 'billing' } });
});

test('an acknowledgement covers one queue, and cannot be given in advance', async () => {
  const root = await deployed();
  const stage = { retiredQueues: ['shop-prod-queue-points'] };
  await expect(guard(root, [], stage)).rejects.toThrow('shop-prod-queue-billing');
  await expect(guard(root, [POINTS, BILLING], stage)).rejects.toThrow('which the group "points" uses');
});

test('a record with a merge conflict stops synth and is left as it is', async () => {
  const root = await deployed();
  await writeFile(join(root, QUEUE_RECORD), '<<<<<<< HEAD');
  await expect(guard(root, [])).rejects.toThrow(/splashdown.queues.json is not JSON.*Restore it/s);
  expect(await readFile(join(root, QUEUE_RECORD), 'utf8')).toBe('<<<<<<< HEAD');
});

test('a development stage keeps no record', async () => {
  const root = await temporaryFolder();
  await guard(root, [POINTS], { production: false });
  expect(existsSync(join(root, QUEUE_RECORD))).toBe(false);
});
