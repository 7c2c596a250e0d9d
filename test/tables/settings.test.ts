import { expect, test } from 'vitest';
import { settingsSchema } from '../../lib/topology/settings.ts';
import { validate } from '../../lib/topology/validation.ts';
import { points } from '../support/groups.ts';
import { startHarness, topologyFor } from '../support/harness.ts';

const load = (more) =>
  validate('settings', settingsSchema, { name: 'a', stages: {}, tables: { orders: { partitionKey: 'id', ...more } } });
const many = (length, index) => Object.fromEntries(Array.from({ length }, (_, at) => [`index${at}`, index]));
const names = (length) => Array.from({ length }, (_, at) => `a${at}`);
const byUser = { partitionKey: 'userId' };
const number = (name) => ({ name, type: 'number' });

test.each([
  [{ indexes: { by: byUser } }, 'indexes.by is not a usable name: DynamoDB allows 3 to 255'],
  [{ indexes: many(21, byUser) }, 'indexes is not valid, but DynamoDB allows a table 20 indexes'],
  [{ indexes: { byUser: {} } }, 'indexes.byUser.partitionKey is missing'],
  [{ indexes: { byUser: { ...byUser, sortkey: 'a' } } }, 'indexes.byUser.sortkey is not an option'],
  [{ indexes: { byUser: { ...byUser, sortKey: 'userId' } } }, 'sortKey is "userId", but that is the partitionKey too'],
  [{ indexes: { byId: { partitionKey: number('id') } } }, 'it is a number here and a string in partitionKey'],
  [
    { indexes: { one: { ...byUser, sortKey: number('at') }, two: { partitionKey: 'at' } } },
    'indexes.two.partitionKey is "at", but it is a string here and a number in indexes.one.sortKey',
  ],
  [{ indexes: { byUser: { ...byUser, projection: 'ALL' } } }, "a projection is 'all', 'keys' or a list"],
  [{ indexes: { byUser: { ...byUser, projection: names(21) } } }, 'a list of up to 20 attribute names'],
  [{ indexes: many(6, { ...byUser, projection: names(17) }) }, 'their projections list 102 attributes'],
  [{ ttlAttribute: 'id' }, 'ttlAttribute is "id", but that is the table\'s partitionKey'],
  [{ ttlAttribute: 'userId', indexes: { byUser } }, 'indexes.byUser.partitionKey makes it a string'],
  [{ ttlEnabled: true }, 'ttlEnabled is true, but the table has no ttlAttribute'],
])('mistake %#: the error has its place and cause', (table, message) => {
  expect(() => load(table)).toThrow(message);
});

test('20 indexes are allowed, and may be sorted by the TTL attribute', () => {
  const indexes = many(20, { ...byUser, sortKey: number('expiresAt') });
  expect(Object.keys(load({ indexes, ttlAttribute: 'expiresAt' }).tables.orders.indexes)).toHaveLength(20);
});

test("a table without indexes or TTL adds nothing to its consumer's code", () => {
  const [{ tables }] = topologyFor([points()]).topology.groups;
  expect(Object.keys(JSON.parse(JSON.stringify(tables.accounts)))).toEqual([
    'name',
    'existing',
    'partitionKey',
    'access',
  ]);
});

test.each([
  [{ userId: 7 }, 'userId is not text, but it is a key of the index byUser'],
  [{ userId: null }, 'userId is null'],
  [{ expiresAt: new Date() }, 'expiresAt is text or a Date'],
])('a row with %j is refused', async (row, message) => {
  const tables = { orders: { partitionKey: 'id', indexes: { byUser }, ttlAttribute: 'expiresAt' } };
  const rows = { orders: [{ id: 'a' }, { id: 'b', ...row }] };
  await expect(startHarness([], { tables, rows })).rejects.toThrow(`Row 2 of orders cannot be stored: ${message}`);
});
