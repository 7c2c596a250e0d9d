import type { Pipeline } from '../../lib/local/pipeline.ts';
import { createOperations, type Operations } from '../../lib/operations/operations.ts';
import { createStores } from '../../lib/store/stores.ts';
import type { Chaos } from './chaos.ts';
import { isDoomed } from './checker/traces.ts';
import type { Diary } from './evidence.ts';
import { between } from './random.ts';
import type { Schedules } from './schedules.ts';
import { readItems } from './tables.ts';
import { MINUTE } from './time.ts';

export type Operator = ReturnType<typeof createOperator>;

const TERMINAL = { name: 'operator', timeout: 900 };
/** A ticket that needs more than this is left for the checker to find. */
const MOST_TRIES = 4;

/** People at terminals, whose commands meet the same faults as any other process. */
export function createOperator(pipeline: Pipeline, chaos: Chaos, schedules: Schedules, diary: Diary) {
  const { stage, embedded } = pipeline;
  const commands: ((operations: Operations) => Promise<unknown>)[] = [];
  const tries = new Map<string, number>();
  chaos.define(TERMINAL, ({ platform }) => {
    const operations = createOperations({ ...stage, platform, stores: createStores(platform) });
    return ({ number }) => commands[number](operations).then(() => true);
  });

  /** Whether it went through. */
  async function run(command: (typeof commands)[number]) {
    const number = commands.push(command) - 1;
    const succeeded = await embedded.lambda.invoke(TERMINAL.name, { number }).catch(() => false);
    schedules.stir();
    return succeeded;
  }
  async function insist(command: (typeof commands)[number]) {
    while (!(await run(command))) await embedded.clock.sleep(5_000);
  }
  async function replay(operations: Operations, selection) {
    const { id } = await operations.createReplay({ selection, confirmed: true });
    await operations.runReplay(id, { waitSeconds: 0 });
  }

  async function mendTicket({ group, id }, { key, lane, fate }) {
    const selection = { tickets: [{ group, id }] };
    await run(async (operations) => {
      if (fate === 'junk') {
        // Noted first, since the answer may be lost.
        diary.discarded.push(key);
        return operations.discard(selection, { confirmed: true });
      }
      if (fate === 'garbled')
        await operations.edit({ group, id }, { text: JSON.stringify({ key, lane, fate: 'fine' }) });
      await replay(operations, selection);
    });
  }

  return {
    pause: (group: string) => insist((operations) => operations.pause(group)),
    resume: (group: string) => insist((operations) => operations.resume(group)),

    /** Two impatient operators replay all tickets each minute, before anything is fixed. */
    async replayTooEarly(group: string, minutes: number) {
      const delays = Array.from({ length: 2 * minutes }, (_, turn) => (turn >> 1) * MINUTE + between(0, MINUTE));
      const replayAll = () => run((operations) => replay(operations, { filter: { group } }));
      await Promise.all(delays.map((delay) => embedded.clock.sleep(delay).then(replayAll)));
    },

    /** Discards, edits or replays each open ticket that can be mended. Says whether there was one. */
    async mend(group: string, only = (_fate: string) => true) {
      const mending = (await readItems(pipeline)).flatMap(({ held }) => {
        if (held?.group !== group || held.status !== 'open') return [];
        const sent = diary.sent.find((one) => one.group === group && one.key === held.envelope.keys[0]);
        const message = sent ?? { fate: 'fine' };
        if (['conflict', 'incomplete'].includes(held.failure.reason) || !only(message.fate)) return [];
        if (isDoomed(message) || tries.get(group + held.id) === MOST_TRIES) return [];
        tries.set(group + held.id, (tries.get(group + held.id) ?? 0) + 1);
        return [mendTicket(held, message)];
      });
      await Promise.all(mending);
      return mending.length > 0;
    },
  };
}
