import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { expect, onTestFinished, test } from 'vitest';
import { inProcessConfig } from '../../lib/local/aws/client-config.ts';
import { inProcessHandler } from '../../lib/local/aws/in-process.ts';
import { createTables } from '../../lib/local/provision.ts';
import { checkTables } from '../../lib/operations/doctor/tables.ts';
import { embedded } from '../contract/aws-back-end.ts';
import { topologyFor } from '../support/harness.ts';

const byUser = { partitionKey: 'userId' };
const byShop = { partitionKey: 'shop' };
const EXISTING = { existingTables: { orders: 'legacy' } };

/** Doctor's lines for a table that is as `live` says, and declared as `declared`. `edit` changes DynamoDB's answers. */
async function examine(live, declared, stage = {}, edit = (json: string) => json) {
  const backEnd = await embedded('in process');
  onTestFinished(backEnd.stop);
  const of = (more) => topologyFor([], { tables: { orders: { partitionKey: 'id', ...more } }, stage }).topology;
  if (live) await createTables(new DynamoDB(backEnd.aws), of(live), {});
  const handler = inProcessHandler(async (request, signal) => {
    const reply = await backEnd.serve(request, signal);
    return { ...reply, body: Buffer.from(edit(reply.body.toString())) };
  });
  const checks = await checkTables(of(declared), inProcessConfig(backEnd.endpoint, handler), 'deploy');
  return checks.map(({ status, detail, fix }) => `${status}: ${detail}${fix ? ` $ ${fix}` : ''}`).join('\n');
}

test.each([
  [undefined, {}, /^problem: .* no table legacy. Correct existingTables/],
  [
    { partitionKey: 'orderId' },
    {},
    /^problem: The key of legacy is \(orderId: string\), but the settings have \(id: string\)/,
  ],
  [{ partitionKey: { name: 'id', type: 'number' } }, {}, /^warning: The key of legacy is \(id: number\)/],
  [{ indexes: { byShop } }, { indexes: { byUser } }, /^problem: legacy lacks the index byUser.* It has: byShop/],
  [
    { indexes: { byUser: byShop } },
    { indexes: { byUser } },
    /^problem: The index byUser of legacy is on \(shop: string\)/,
  ],
  [
    { indexes: { byUser: { ...byUser, projection: ['total'] } } },
    { indexes: { byUser } },
    /^problem: .* holding total, but/,
  ],
  [{ indexes: { byUser } }, { indexes: { byUser: { ...byUser, projection: 'keys' } } }, /^ok: .* index byUser$/],
  [{ indexes: { byUser, byShop } }, { indexes: { byUser } }, /^ok: .* byShop \(not declared, so local runs lack it\)$/],
  [{ indexes: { byShop }, ttlAttribute: 'ttl' }, {}, /^ok: key \(id: string\), TTL on ttl$/],
  [
    {},
    { ttlAttribute: 'ttl' },
    /^warning: TTL is off .* \$ aws dynamodb update-time-to-live --table-name legacy .*=ttl'$/,
  ],
  [{ ttlAttribute: 'until' }, { ttlAttribute: 'ttl' }, /^problem: The items of legacy expire by until/],
])('an existing table with %j, declared with %j', async (live, declared, lines) => {
  expect(await examine(live, declared, EXISTING)).toMatch(lines);
});

test.each([
  [undefined, {}, /^problem: .* not deployed. \$ deploy$/],
  [{}, { indexes: { byUser } }, /^problem: The settings have the index byUser, but it is not deployed. \$ deploy$/],
  [{}, { indexes: { byUser, byShop } }, /^problem: One deploy cannot .* add byShop, then add byUser\.[^$]*$/],
  [{ indexes: { byUser } }, {}, /^warning: It has the index byUser, and the settings do not/],
  [{}, { ttlAttribute: 'ttl' }, /^warning: TTL is off, so no item expires. \$ deploy$/],
  [{ ttlAttribute: 'ttl' }, {}, /^problem: .* add ttlEnabled: false/],
  [{ ttlAttribute: 'ttl' }, { ttlAttribute: 'ttl', ttlEnabled: false }, /^warning: TTL is still on/],
])("the stack's table with %j, declared with %j", async (live, declared, lines) => {
  expect(await examine(live, declared)).toMatch(lines);
});

test('an index that is still being filled is not passed as ok', async () => {
  const table = { indexes: { byUser } };
  const filling = (json: string) => json.replace('"IndexStatus":"ACTIVE"', '"IndexStatus":"CREATING"');
  expect(await examine(table, table, {}, filling)).toMatch(/^warning: The index byUser is unfinished: .* filling/);
});
