import { withFailure } from '../../../core/attempts.ts';
import type { ErrorReport } from '../../../core/error-report.ts';
import { RACED, untilWritten } from '../../../store/until-written.ts';
import { afterOvertaken, writeMarker } from '../marker-writes.ts';
import { entityOf, meaningOf, moveId } from '../refusal.ts';
import type { Collected } from '../tx.ts';
import type { Step, StepResult, Work } from '../work.ts';

/** Writes the marker and the handler's writes in one transaction, if the key is still ours. */
export const commit: Step = {
  async after(request) {
    request.response = await untilWritten('The marker', () => tryCommit(request.event, request.event.collected));
  },
};

async function tryCommit(work: Work, collected: Collected[], skipped?: string): Promise<StepResult | typeof RACED> {
  work.spoiled.signal.throwIfAborted();
  const moved = [...work.moved, ...collected.filter(({ move }) => move).map(entityOf)];
  const written = await writeMarker(work, work.budget, { state: 'committed', moved, skipped }, collected);
  if (written === 'written') return { outcome: work.job.purpose === 'handle' ? 'handled' : 'compensated', skipped };
  if (written === 'overtaken') return afterOvertaken(work) ?? RACED;

  const meaning = meaningOf(work, collected, written);
  switch (meaning.means) {
    case 'skip':
      return tryCommit(work, [], meaning.why);
    case 'some-fit':
      return makeMoves(work, meaning.fitting);
    case 'early':
      return releaseAtOnce(
        work,
        { name: 'Early', message: meaning.early.description },
        { outcome: 'early', early: meaning.early },
      );
    case 'lost-race':
      return releaseAtOnce(
        work,
        { name: 'LostRace', message: meaning.description },
        { outcome: 'lost-race', entities: meaning.entities },
      );
    case 'failure':
      throw meaning.error;
  }
}

/** The key stays claimed, since the message's other moves may yet have to wait or become a ticket. */
async function makeMoves(work: Work, fitting: Collected[]): Promise<StepResult | typeof RACED> {
  const moved = [...work.moved, ...fitting.map(entityOf)];
  const movesMade = [...(work.marker?.movesMade ?? []), ...fitting.map(moveId)];
  const until = work.invocation.deadline.leaseUntil;
  const written = await writeMarker(work, work.budget, { state: 'claimed', until, movesMade }, fitting);
  if (written === 'overtaken') return afterOvertaken(work) ?? RACED;
  if (written === 'written')
    Object.assign(work, { claimed: true, moved, collected: work.collected.filter((one) => !fitting.includes(one)) });
  return RACED;
}

/** Gives the key back with no attempt spent and no delay. */
async function releaseAtOnce(work: Work, error: ErrorReport, result: StepResult): Promise<StepResult | typeof RACED> {
  if (work.run) work.run.error = error;
  const until = work.invocation.stores.clock.now();
  const written = await writeMarker(work, withFailure(work.budget, error, true), { state: 'waiting', until });
  return written === 'written' ? result : (afterOvertaken(work) ?? RACED);
}
