import fc from 'fast-check';
import { expect, test } from 'vitest';
import { estimate, plainTopology } from '../../lib/operations/capacity/estimate.ts';
import { settingsSchema } from '../../lib/topology/settings.ts';
import { deriveTopology } from '../../lib/topology/topology.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';

const EXAMPLE = { daily: 12e6, peak: 15_000, bodyBytes: 1_024, handlerMs: 50, writes: 1 };

test('12 million a day in three groups, worked by hand', () => {
  const { costs, settings, quotas, limits } = estimate(plainTopology(3), EXAMPLE, true);
  const dollars = Object.fromEntries(costs.map(({ item, dollars }) => [item, dollars]));
  // 365 million messages a month, three groups, three and two units, $0.625 a million.
  expect(dollars['State table writes']).toBeCloseTo(365 * 3 * 3 * 0.625);
  expect(dollars['Business writes']).toBeCloseTo(365 * 3 * 2 * 0.625);
  // 135,000 units a second are 70% of it.
  expect(settings.warmThroughput.stateTable).toEqual({ writes: 193_000 });
  expect(quotas).toContainEqual({ quota: 'DynamoDB: table-level write throughput', usual: 40_000, needed: 193_000 });
  expect(limits).toEqual([]);
});

test('a small load keeps every default', () => {
  const topology = plainTopology(3);
  const { settings, quotas, onceDollars } = estimate(topology, { ...EXAMPLE, daily: 10_000, peak: 10 }, false);
  expect(topology.bridge).toMatchObject(settings.bridge);
  expect([settings.groups.group1, quotas, onceDollars]).toEqual([{ maxConcurrency: 20 }, [], 0]);
});

test('a peak that no setting takes is said to be out of reach', () => {
  const { topology } = topologyFor([points({ publishes: ['EARNED'] })]);
  const { limits } = estimate(topology, { ...EXAMPLE, peak: 500_000 }, true);
  expect(limits).toEqual([
    expect.stringMatching(/^points needs/),
    expect.stringMatching(/^The bridge needs/),
    expect.stringMatching(/^The outbox/),
  ]);
});

test.each([
  [10, 39_000, { shards: 10, copies: 10 }, []],
  [10, 58_000, { shards: 10, copies: 10 }, ['The bridge needs 15 copies, and the settings allow 10 with 10 shards.']],
  [21, 15_000, { shards: 11, copies: 8 }, []],
  [40, 999_000, { shards: 20, copies: 5 }, ['The bridge needs 500 copies, and the settings allow 5 with 20 shards.']],
])('%i groups at %i a second get no more runs of the bridge than a stage accepts', (groups, peak, bridge, said) => {
  const topology = plainTopology(groups);
  const { settings, limits } = estimate(topology, { ...EXAMPLE, peak }, true);
  const dev = { brokers: topology.brokers, bridge: settings.bridge };
  expect(settingsSchema.parse({ name: 'test', stages: { dev } }).stages.dev.bridge).toMatchObject(bridge);
  expect(limits.filter((limit) => limit.startsWith('The bridge'))).toEqual(said);
});

test('a peak under the average is refused', () => {
  expect(() => estimate(plainTopology(1), { ...EXAMPLE, peak: 100 }, true)).toThrow('averages 139');
});

test('whatever the load, a stage accepts the settings', () => {
  const consumers = [
    points(),
    points({ group: 'b', ordered: true }),
    points({ group: 'c', batchSize: 500, batchWindow: '2s' }),
  ];
  const { topology, files } = topologyFor(consumers);
  const workload = fc.record({ peak: fc.integer({ min: 1, max: 1e7 }), handlerMs: fc.nat(5_000), writes: fc.nat(99) });
  const property = fc.property(workload, (load) => {
    const { settings, monthlyDollars } = estimate(topology, { ...EXAMPLE, daily: 1_000, ...load }, true);
    const dev = { brokers: topology.brokers, ...settings };
    const parsed = settingsSchema.parse({
      name: 'test',
      tables: { accounts: { partitionKey: 'userId' } },
      stages: { dev },
    });
    expect(deriveTopology(parsed, 'dev', files).bridge).toMatchObject(settings.bridge);
    expect(monthlyDollars).toBeGreaterThan(0);
  });
  fc.assert(property, {
    seed: 1,
    numRuns: 40,
    examples: [[{ peak: 15_000, handlerMs: 50, writes: 1 }], [{ peak: 1, handlerMs: 0, writes: 0 }]],
  });
});

test("an ordered group also pays for its line's metric, alarm and reads", () => {
  const costsOf = (ordered: boolean) => {
    const { costs } = estimate(topologyFor([points({ ordered })]).topology, EXAMPLE, true);
    return Object.fromEntries(costs.map(({ item, quantity }) => [item, quantity]));
  };
  const [plain, ordered] = [costsOf(false), costsOf(true)];
  expect(ordered.Metrics - plain.Metrics).toBe(1);
  expect(ordered['Alarms and dashboard'] - plain['Alarms and dashboard']).toBe(1);
  // Eight partitions at half a unit, in each of a month's 43,800 minutes.
  expect(ordered['State table reads'] - plain['State table reads']).toBeCloseTo(4 * 43_800);
});

test("a group with name servers also pays for its lag's metrics, alarms and item", () => {
  const costsOf = (main) => {
    const { costs } = estimate(topologyFor([points()], { stage: { brokers: { main } } }).topology, EXAMPLE, true);
    return Object.fromEntries(costs.map(({ item, quantity }) => [item, quantity]));
  };
  const [plain, measured] = [costsOf({ endpoints: ['mq:8081'] }), costsOf({ nameServers: ['ns:9876'] })];
  expect([plain.Metrics, measured.Metrics]).toEqual([27, 30]);
  expect(measured['Alarms and dashboard'] - plain['Alarms and dashboard']).toBe(3);
  expect(measured['State table writes'] - plain['State table writes']).toBeCloseTo(43_800);
});
