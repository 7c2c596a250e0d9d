import type { Pipeline } from '../../lib/local/pipeline.ts';
import type { Broker } from './broker.ts';
import { isAwaited } from './checker/late.ts';
import { lost } from './checker/lost.ts';
import type { Diary, Evidence } from './evidence.ts';
import type { Operator } from './operator.ts';
import { chance } from './random.ts';
import { readEffects, readItems } from './tables.ts';
import { HOUR, MINUTE } from './time.ts';

interface Parts {
  pipeline: Pipeline;
  broker: Broker;
  operator: Operator;
  diary: Diary;
}

function undelivered({ pipeline: { embedded, stage }, broker }: Parts, groups: string[]): number {
  const own = stage.topology.groups.filter(({ group }) => groups.includes(group));
  const depths = own.flatMap(({ queue, deadLetterQueue }) =>
    [queue, deadLetterQueue].map(({ name }) => embedded.depth(name)),
  );
  return depths.reduce((sum, { visible, hidden }) => sum + visible + hidden, broker.backlog(own));
}

async function gather(parts: Parts, groups: string[], { withItems = true } = {}): Promise<Evidence> {
  const { pipeline, diary } = parts;
  const [effects, items] = [await readEffects(pipeline), withItems ? await readItems(pipeline) : []];
  return {
    ...diary,
    policies: Object.fromEntries(groups.map((group) => [group, diary.policies[group]])),
    sent: diary.sent.filter(({ group }) => groups.includes(group)),
    now: pipeline.embedded.clock.now(),
    effects,
    items,
    undelivered: undelivered(parts, groups),
  };
}

/** Lets some groups finish, with an operator's help, and gives the evidence. It ends early if all is accounted for. */
export async function settle(parts: Parts, groups: string[], patience: number): Promise<Evidence> {
  const { pipeline, operator } = parts;
  const { clock } = pipeline.embedded;
  const giveUpAt = clock.now() + patience;
  // Help that came sooner would hide a healthy message that is stuck.
  while (isAwaited(await gather(parts, groups, { withItems: false }))) await clock.sleep(3 * MINUTE);

  // Otherwise an open breaker has to close by itself, which takes a day.
  const resumes = chance(0.9);
  async function help(group: string) {
    const isStopped = resumes && (await pipeline.stage.stores.groupStates.get(group)).breaker;
    if (isStopped) await operator.resume(group);
    return isStopped || (undelivered(parts, [group]) === 0 && operator.mend(group));
  }
  const isFinished = async () => undelivered(parts, groups) === 0 && lost(await gather(parts, groups)).next().done;

  for (let wait = MINUTE; clock.now() < giveUpAt; wait = Math.min(2 * wait, 12 * HOUR)) {
    const helped = await Promise.all(groups.map(help));
    if (helped.some(Boolean)) wait = MINUTE;
    else if (await isFinished()) break;
    await clock.sleep(wait);
  }
  // For late duplicates and the sweep to do what harm they can. The sweep's own nudges must then get through.
  await clock.sleep(3 * MINUTE);
  for (let tries = 0; tries < 30 && undelivered(parts, groups) > 0; tries++) await clock.sleep(MINUTE / 3);
  return gather(parts, groups);
}
