import { OwnTrouble } from '../../core/errors.ts';
import { type Marker, withSteps } from '../../core/marker.ts';
import { type StoredStep, withStep } from '../../core/steps.ts';
import { type Hold, StoreFailure, swapMarker, type Work } from './hold.ts';

/** Another run has the key, or may take it at any moment. */
export class LeaseLost extends OwnTrouble {
  override name = 'LeaseLost';

  constructor() {
    super("This run's lease on its key has ended, so it calls and stores no more steps.");
  }
}

/** The steps on a claimed marker. */
export interface StepRecord {
  /** The run's hold, with every change so far. One that could not be stored goes with the run's last write. */
  hold(): Hold;
  /** Changes a step, or removes it. Nothing is written yet. */
  set(idempotencyKey: string, step: StoredStep | undefined): void;
  /** Resolves once all changes so far are stored. Writes take turns, and those that wait become one. */
  save(): Promise<void>;
  /** Resolves when no write is under way. */
  idle(): Promise<void>;
  /** Whether a write has taken so long that the handler did not have its full time. */
  wasSlow(): boolean;
}

export function openStepRecord(work: Work, claim: Hold): StepRecord {
  const {
    stores: { clock },
    deadline,
  } = work.invocation;
  let { marker, unanswered } = claim as Hold & { marker: Marker };
  let { steps } = marker;
  let changes = 0;
  let stored = 0;
  let slowestMs = 0;
  let turn = Promise.resolve();
  const hold = (): Hold => ({ ...claim, marker: { ...marker, steps }, unanswered });

  async function write(): Promise<void> {
    const included = changes;
    const startedAt = clock.now();
    const next = withSteps(marker, steps, startedAt);
    const { status } = await swapMarker(work, hold(), next, (put) => work.invocation.stores.table.write([put])).catch(
      (error) => {
        unanswered = [...(unanswered ?? []), next.token];
        throw new StoreFailure(error, 'A step');
      },
    );
    slowestMs = Math.max(slowestMs, clock.now() - startedAt);
    // The marker in the way is another run's, and must not become the condition of a later write.
    if (status !== 'written') throw new LeaseLost();
    marker = next;
    stored = included;
  }

  return {
    hold,
    set(idempotencyKey, step) {
      steps = withStep(steps, idempotencyKey, step);
      changes++;
    },
    save() {
      const wanted = changes;
      const written = turn.then(() => (stored < wanted ? write() : undefined));
      turn = written.catch(() => {});
      return written;
    },
    idle: () => turn,
    wasSlow: () => slowestMs > deadline.slackMs,
  };
}
