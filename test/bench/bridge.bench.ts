import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startRealBroker } from '../support/real-broker.ts';
import type { Comparison } from './benchmark.ts';
import { orderId, orderOf1KiB } from './bridge/orders.ts';
import { againstPeers, RACERS, type Racer, race } from './bridge/race.ts';
import { startSink } from './bridge/sink.ts';
import { groupsOf, PROTOCOLS, TRIALS } from './bridge/trials.ts';

// BENCH_ONLY=classic,java   runs only these contestants and trials, in this order
// BENCH_MESSAGES=30000      in place of 150,000
// BENCH_PROFILE=FOLDER      runs Splashdown's bridge with --cpu-prof, which slows it, and prints where the time went

const PARTS = [...Object.keys(RACERS), ...Object.keys(TRIALS)];
const FEWEST_MESSAGES = 3_000;

function readChoices() {
  const { BENCH_ONLY, BENCH_MESSAGES = '150000', BENCH_PROFILE } = process.env;
  const parts = [...new Set(BENCH_ONLY?.split(',') ?? PARTS)];
  const unknown = parts.find((part) => !PARTS.includes(part));
  if (unknown !== undefined) throw new Error(`BENCH_ONLY names "${unknown}". Use ${PARTS.join(', ')}.`);
  const racers = parts.filter((part): part is Racer => part in RACERS);
  const trials = parts.filter((part) => part in TRIALS);
  if (trials.length > 0 && !PROTOCOLS.some((protocol) => racers.includes(protocol)))
    throw new Error(`BENCH_ONLY names ${trials[0]}, which also needs ${PROTOCOLS.join(' or ')}.`);
  const count = Number(BENCH_MESSAGES);
  if (!Number.isInteger(count) || count < FEWEST_MESSAGES)
    throw new Error(`BENCH_MESSAGES is "${BENCH_MESSAGES}". Give a whole number of ${FEWEST_MESSAGES} or more.`);
  return { racers, trials, count, profiles: BENCH_PROFILE };
}

export default async function benchmark(): Promise<Comparison[]> {
  if (process.platform !== 'linux') throw new Error("The bridge's benchmark needs Linux: it reads /proc.");
  const { racers, trials, count, profiles } = readChoices();
  const ownGroups = PROTOCOLS.flatMap((protocol) => [`warm-${protocol}`, ...Object.values(groupsOf(protocol)).flat()]);
  const broker = await startRealBroker({
    topics: { ORDERS: { queues: 16 }, LARGE: { queues: 16 }, LONE_classic: {}, LONE_grpc: {} },
    groups: Object.fromEntries([...racers, ...ownGroups].map((group) => [group, {}])),
  });
  const [sink, folder] = await Promise.all([startSink(), mkdtemp(join(tmpdir(), 'splashdown-bench-'))]);
  try {
    const order = (_, number: number) => ({ body: orderOf1KiB(number), tag: 'PAID', keys: [orderId(number)] });
    await broker.produce('ORDERS', Array.from({ length: count }, order), { mode: 'batch' });

    const arena = { broker, sink, folder };
    const results = await race(arena, racers, count, profiles);
    const comparisons = againstPeers(results);
    for (const trial of trials) {
      console.error(`  ${trial}…`);
      comparisons.push(...(await TRIALS[trial](arena, results, count)));
    }
    return comparisons;
  } finally {
    sink.stop();
    await Promise.all([broker.stop(), rm(folder, { recursive: true })]);
  }
}
