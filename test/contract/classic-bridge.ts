import { expect, onTestFinished, vi } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { runPumps } from '../../lib/lambda/bridge/run-pumps.ts';
import { startRig, textsOf } from '../bridge/rig.ts';
import { points } from '../support/groups.ts';

/** The bridge of one group, from a real broker into the embedded SQS. */
export async function startRealBridge({ group, topic }, site, readSecret?) {
  const consumer = points({ group, topic, start: 'earliest' });
  const rig = await startRig([{ ...consumer, routes: [{ ...consumer.routes[0], tag: '*' }] }], {
    stage: { brokers: { main: site } },
  });
  const abort = new AbortController();
  const running = runPumps(rig.topology, { ...rig.platform, clock: systemClock, readSecret }, abort.signal);
  onTestFinished(() => {
    abort.abort();
    return running;
  }, 60_000);
  const errors = () => rig.logs().flatMap(({ level, error }) => (level === 'ERROR' ? [error?.message] : []));
  return {
    errors,
    /** Takes what comes into SQS, until it is this much. */
    async expectQueued(bodies: string[]) {
      const taken = [];
      const take = async () => {
        taken.push(...textsOf(await rig.takeQueued()));
        expect(taken.sort(), errors().join('\n')).toEqual(bodies);
      };
      await vi.waitFor(take, { timeout: 60_000, interval: 100 });
    },
  };
}
