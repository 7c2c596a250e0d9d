import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { SCENARIOS, type ScenarioName } from './scenarios/all.ts';
import type { Simulation } from './simulate.ts';
import { bundleSimulation, startSimulator } from './simulator.ts';

// Usage: npm run soak -- [--from SEED] [--seeds COUNT] [--processes COUNT] [--only SCENARIO]... [--log]

const { values } = parseArgs({
  options: {
    from: { type: 'string', default: '1' },
    seeds: { type: 'string', default: '1000' },
    processes: { type: 'string', default: String(availableParallelism()) },
    only: { type: 'string', multiple: true },
    log: { type: 'boolean' },
  },
});
const [from, count, processes] = [values.from, values.seeds, values.processes].map(Number);
if (![from, count, processes].every(Number.isInteger) || count < 1 || processes < 1)
  refuse('--from, --seeds and --processes take whole numbers.');
const only = values.only as ScenarioName[] | undefined;
if (only?.some((name) => !Object.hasOwn(SCENARIOS, name))) refuse(`--only takes ${Object.keys(SCENARIOS).join(', ')}.`);

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

const totals = { seeds: 0, failed: 0, messages: 0, calls: 0, faults: 0, days: 0 };
const played: Record<string, number> = {};

function note({
  seed,
  scenarios = [],
  violations,
  messages = 0,
  calls = 0,
  days = 0,
  faults = {},
}: Partial<Simulation>) {
  totals.seeds++;
  totals.failed += Number(violations.length > 0);
  totals.messages += messages;
  totals.calls += calls;
  totals.days += Math.round(days);
  totals.faults += Object.values(faults).reduce((sum, count) => sum + count, 0);
  for (const name of scenarios) played[name] = (played[name] ?? 0) + 1;
  for (const { promise, detail } of violations) console.log(`Seed ${seed} breaks "${promise}": ${detail}`);
  if (violations.length > 0) {
    const chosen = only?.map((name) => ` --only ${name}`).join('') ?? '';
    console.log(
      `  It played ${scenarios.join(', ')}. Replay it: npm run soak -- --from ${seed} --seeds 1${chosen} --log`,
    );
  }
  if (totals.seeds % 20 === 0 || totals.seeds === count) console.log(JSON.stringify(totals));
}

const bundle = await bundleSimulation();
const seeds = Array.from({ length: count }, (_, at) => from + at).values();
async function work() {
  const simulator = startSimulator(bundle);
  for (const seed of seeds) {
    const ended = ({ message }) => ({ seed, violations: [{ promise: 'nothing lost', detail: message }] });
    note(await simulator.run(seed, { only, log: values.log }).catch(ended));
  }
  simulator.stop();
}
await Promise.all(Array.from({ length: processes }, work));
console.log(JSON.stringify(played));
process.exitCode = totals.failed > 0 ? 1 : 0;
