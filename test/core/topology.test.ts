import { expect, test } from 'vitest';
import * as z from 'zod';
import { consumer, DELAY_LEVELS } from '../../lib/index.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';

const groupOf = (options, harness?) => topologyFor([points(options)], harness).topology.groups[0];

test('all 18 levels are there for those who want to start at 1 s', () => {
  expect(DELAY_LEVELS.join(' ')).toBe('1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h');
  expect(groupOf({ retry: { delays: DELAY_LEVELS } }).retryDelays.slice(0, 3)).toEqual([1, 5, 10]);
});

test('the redrive count is the deliveries and three spare receives, times the batch in an ordered group', () => {
  const receives = (options) => groupOf(options).queue.maxReceiveCount;
  expect([{}, { retry: { max: 5 } }, { ordered: true }, { ordered: true, batchSize: 2 }].map(receives)).toEqual([
    20, 9, 200, 40,
  ]);
});

test('the visibility timeout follows the function, and a stage can override that', () => {
  expect(groupOf({ timeout: '10s', batchWindow: '2s' }).queue.visibilityTimeout).toBe(62);
  expect(
    groupOf({ timeout: '10s' }, { stage: { groups: { points: { timeout: '1m' } } } }).queue.visibilityTimeout,
  ).toBe(360);
});

test('the subscription is the tags of the routes, and SQL92 narrows it', () => {
  expect(groupOf({}).subscriptions).toEqual([
    { site: 'main', topic: 'ORDERS', filter: { type: 'tag', expression: 'PAID' } },
  ]);
  expect(groupOf({ filter: 'a > 1' }).subscriptions[0].filter.expression).toBe(
    "(TAGS IS NOT NULL AND TAGS IN ('PAID')) AND (a > 1)",
  );
});

test.each([
  [{ retyr: {} }, /^functions\/consumers\/points\.ts: retyr is not an option\. Use group, topic/],
  [
    { retry: { delays: ['1s', '5m', '13h'] } },
    /retry\.delays\[2\] is "13h", but SQS hides a message for at most 12h\./,
  ],
  [{ retry: { delays: ['soon'] } }, /"soon", but a duration is a whole number and a unit/],
  [{ retry: { delays: [10] } }, /is 10, but a duration is a whole number and a unit/],
  [{ retry: { max: 1e9 } }, /SQS allows 1,000\. Lower retry\.max/],
  [{ ordered: true, retry: { max: 100 } }, /Lower retry\.max or batchSize/],
  [{ retry: { outage: '10s' } }, /retry\.outage is "10s", but free runs can go on for 1m to 30d/],
  [{ topic: 'my topic' }, /topic is "my topic", but/],
  [{ topic: undefined }, /topic is missing/],
  [{ uses: { acounts: 'write' } }, /uses\.acounts names no table\. Add it to tables/],
  [{ batchSize: 50 }, /needs a batchWindow/],
  [{ brokers: ['west'] }, /this stage has only main/],
])('%j is refused with the file, the cause and the way out', (options, message) => {
  expect(() => groupOf(options)).toThrow(message);
});

test('routes are checked too', () => {
  const empty = consumer({ group: 'g', topic: 'T' });
  const handlers = { key: () => 'k', handle() {} };
  expect(() => topologyFor([empty])).toThrow(/a consumer needs a route/);
  expect(() => topologyFor([empty.on('A', z.any(), { handle() {} })])).toThrow(/key is missing/);
  expect(() => topologyFor([empty.on('A||B', z.any(), handlers)])).toThrow(/a route has one tag/);
  expect(() => topologyFor([empty.on('A', z.any(), handlers).on('A', z.any(), handlers)])).toThrow(/only one route/);
});

test('two files cannot share a group', () => {
  expect(() => topologyFor([points(), points()])).toThrow(/has the group "points" already\. Merge their routes/);
});
