import { expect, test } from 'vitest';
import { buildSimulator } from './simulator.ts';

const SEEDS = 25;

test.each([
  {
    name: 'fencing',
    breaks: 'once',
    file: 'lib/lambda/consumer/hold.ts',
    find: 'stores.table.swap(hold.marker, next)',
    replace: 'hold.claimed ? stores.table.put(next) : stores.table.swap(hold.marker, next)',
  },
  {
    name: 'per-entry acknowledgements',
    breaks: 'nothing lost',
    file: 'lib/store/batch-sender.ts',
    find: 'for (const { Id } of Successful)',
    replace: 'for (const { Id } of [...Successful, ...Failed])',
  },
  {
    name: 'conflicts',
    breaks: 'nothing lost',
    file: 'lib/core/conflict.ts',
    find: 'handled?.payloadDigest === undefined',
    replace: 'true',
  },
  {
    name: 'incomplete tickets',
    breaks: 'nothing lost',
    file: 'lib/lambda/consumer/invocation-middleware.ts',
    find: 'incomplete.report(run, error)',
    replace: 'void run',
  },
  {
    name: 'the gate',
    breaks: 'in order',
    file: 'lib/lambda/consumer/deliver-message.ts',
    find: 'group.ordered && !gate',
    replace: 'false',
  },
  {
    name: 'the refund',
    breaks: 'outages are free',
    file: 'lib/core/attempts.ts',
    find: 'duringOutage(at, outages)));',
    replace: 'false));',
  },
])('without $name, the checker finds "$breaks" broken', async (mutation) => {
  const simulate = await buildSimulator(mutation);
  const broken = new Set();
  for (let seed = 1; seed <= SEEDS && !broken.has(mutation.breaks); seed++) {
    for (const { promise } of (await simulate(seed)).violations) broken.add(promise);
  }
  expect(broken).toContain(mutation.breaks);
});
