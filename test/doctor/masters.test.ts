import { expect, test } from 'vitest';
import { checkBrokerSet } from '../../lib/operations/doctor/classic/brokers.ts';
import { BrokerError } from '../../lib/rocketmq/broker-error.ts';
import { REQUEST } from '../../lib/rocketmq/classic/codes.ts';

const REFUSED = new BrokerError('credentials', 'Refused.');

/** What doctor says of a master that no real broker here can be made into. */
async function linesFor({ version = 407, settings = 'flushDiskType=SYNC_FLUSH', slaves = [], proxied = false }) {
  const call = async (address, { code }) => {
    if (address === 'dead:1') throw new BrokerError('unreachable', 'No answer.');
    if (code === REQUEST.heartbeat) return { version };
    if (code === REQUEST.brokerSettings && settings !== null) return { body: Buffer.from(settings) };
    throw REFUSED;
  };
  const set = { name: 'a', cluster: 'c', master: 'master:1', slaves };
  const { checks } = await checkBrokerSet({ call, namespace: '', clientId: 'me' }, set, { inVpc: false, proxied });
  return checks.map(({ status, subject, detail }) => `${status} ${subject}: ${detail}`);
}

test.each([
  [355, false, /^warning .* 4\.7\.1 .* untried/],
  [137, false, /^warning .* older than 4\.0 .* untried/],
  [373, false, /^ok .* 4\.8\.0 /],
  [475, false, /^ok .* 5\.3\.1 /],
  [475, true, /^problem .* needs 5\.3\.2/],
  [477, true, /^ok .* 5\.3\.2 /],
  [0, false, /^unchecked .* does not tell its version/],
])('the release numbered %i, with gRPC %s', async (version, proxied, expected) => {
  expect((await linesFor({ version, proxied }))[0]).toMatch(expected);
});

test.each([
  [null, /^unchecked durability of a: These credentials may not read its settings, so its role, flush/],
  ['brokerName=a', /^unchecked durability of a: It does not show its settings/],
  ['flushDiskType=SYNC_FLUSH\nbrokerRole=SLAVE', /^problem durability of a: .* takes no message/],
])('the settings %j get no grade', async (settings, expected) => {
  expect((await linesFor({ settings })).slice(1)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  [407, 'safest'],
  [513, 'balanced'],
])('SYNC_MASTER without inSyncReplicas, on the release numbered %i, is %s', async (version, grade) => {
  const settings = 'flushDiskType=SYNC_FLUSH\nbrokerRole=SYNC_MASTER';
  expect((await linesFor({ version, settings, slaves: ['dead:1'] })).slice(1, 3)).toEqual([
    expect.stringMatching(/^warning slave of a: No answer/),
    `ok durability of a: ${grade}, as SYNC_MASTER with 1 slave`,
  ]);
});

test.each([true, false])(
  'the pop service that skips what was pulled is a warning only with gRPC: %s',
  async (proxied) => {
    const settings = 'flushDiskType=SYNC_FLUSH\npopConsumerKVServiceEnable=true';
    const lines = await linesFor({ version: 513, settings, proxied });
    expect(lines.some((line) => line.startsWith('warning pop service of a'))).toBe(proxied);
  },
);
