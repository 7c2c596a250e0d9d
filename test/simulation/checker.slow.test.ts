import { expect, onTestFinished, test } from 'vitest';
import { bundleSimulation, startSimulator } from './simulator.ts';

const SEEDS = 40;

test.each([
  {
    name: 'fencing',
    scenario: 'orders',
    breaks: 'once',
    file: 'lib/lambda/consumer/hold.ts',
    find: 'stores.table.swap(hold.marker, next)',
    replace: 'hold.claimed ? stores.table.put(next) : stores.table.swap(hold.marker, next)',
  },
  {
    name: 'per-entry acknowledgements',
    scenario: 'status',
    breaks: 'nothing lost',
    file: 'lib/store/batch-sender.ts',
    find: 'if (Successful.some(',
    replace: 'if ([...Successful, ...Failed].some(',
  },
  {
    name: 'a commit that stops at a gap',
    scenario: 'status',
    protocol: 'classic',
    breaks: 'nothing lost',
    file: 'lib/lambda/bridge/classic/pull-queue.ts',
    find: 'progress.offset = batch.messages[gap]?.place.offset ?? batch.next',
    replace: 'progress.offset = batch.next',
  },
  {
    name: 'conflicts',
    scenario: 'ledger',
    breaks: 'nothing lost',
    file: 'lib/core/conflict.ts',
    find: 'handled?.payloadDigest === undefined',
    replace: 'true',
  },
  {
    name: 'incomplete tickets',
    scenario: 'bulkExport',
    breaks: 'nothing lost',
    file: 'lib/lambda/consumer/invocation-middleware.ts',
    find: 'of commits) incomplete.report(run, error)',
    replace: 'of commits) void run',
  },
  {
    name: 'the gate',
    scenario: 'journal',
    breaks: 'in order',
    file: 'lib/lambda/consumer/deliver-message.ts',
    find: 'group.ordered && !gate',
    replace: 'false',
  },
  {
    name: 'the refund',
    scenario: 'plainOutage',
    breaks: 'outages are free',
    file: 'lib/core/attempts.ts',
    find: 'duringOutage(at, outages)));',
    replace: 'false));',
  },
  {
    name: 'the excuse of a late start',
    scenario: 'slow',
    breaks: 'free runs are not compensated',
    file: 'lib/core/after-failure.ts',
    find: 'error instanceof OwnTrouble || cutShort',
    replace: 'error instanceof OwnTrouble',
  },
  {
    name: 'a short back-off in an outage',
    scenario: 'outage',
    breaks: 'in time',
    file: 'lib/core/after-failure.ts',
    find: 'freeRunDelay(budget.freeRuns.count)',
    replace: '3 * 3_600',
  },
] as const)('without $name, the checker finds "$breaks" broken', async (mutation) => {
  const simulator = startSimulator(await bundleSimulation(mutation));
  onTestFinished(simulator.stop);
  const broken = new Set();
  for (let seed = 1; seed <= SEEDS && !broken.has(mutation.breaks); seed++) {
    const { violations } = await simulator.run(seed, { only: [mutation.scenario], protocol: mutation.protocol });
    for (const { promise } of violations) broken.add(promise);
  }
  expect(broken).toContain(mutation.breaks);
});
