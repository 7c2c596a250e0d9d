import middy from '@middy/core';
import { SECOND_MS } from '../../core/duration.ts';
import { clip } from '../../core/error-report.ts';
import type { Job } from '../../core/job.ts';
import { markerId } from '../../core/marker.ts';
import { memoryOfBytes, memoryOfPayload } from './body-budget.ts';
import { noteNudgedRun, ticketIfCutShort } from './cut-short.ts';
import { NO_EARLY_TIMEOUT } from './deadline.ts';
import type { Outcome, Run } from './events.ts';
import { followCommit, wake } from './follow-commit.ts';
import type { Invocation } from './invocation.ts';
import { parkEarly } from './parking.ts';
import { type Contents, readContents } from './read-contents.ts';
import { runHandler } from './run-handler.ts';
import { claim } from './steps/claim.ts';
import { commit } from './steps/commit.ts';
import { feedBreaker } from './steps/feed-breaker.ts';
import { recordFailure } from './steps/record-failure.ts';
import { type LostRace, type StepResult, type Suspect, startWork, type Work } from './work.ts';

/** `before` runs from the top, and `after` and `onError` from the bottom. The response is theirs, not the handler's. */
const steps = middy<Work, StepResult, unknown>(runHandler as never, NO_EARLY_TIMEOUT).use([
  recordFailure,
  feedBreaker,
  claim,
  commit,
]);

type Told = { key?: string; run?: Run };
export type Processed = Suspect | (Outcome & Told);

/** What becomes of an SQS message: it is acknowledged, comes back at a time, or waits to run alone. */
export type Disposition = 'acknowledge' | { until: number } | Suspect;

export function dispositionOf(result: Processed): Disposition {
  return result.outcome === 'suspect' || 'until' in result ? result : 'acknowledge';
}

const RERUNS = 5;
const LONGEST_RACE_BACKOFF_MS = 60 * SECOND_MS;

/** Takes one job from its body to its marker. It throws only when DynamoDB, S3 or SQS fails. */
export function processJob(invocation: Invocation, job: Job, read?: Contents): Promise<Processed> {
  const { bodyBudget, deadline, stores } = invocation;
  const { envelope } = job;
  const noTime = (): Processed => ({ outcome: 'wait', until: stores.clock.now(), why: 'no-time' });
  return bodyBudget.forBytes(memoryOfBytes(envelope.body), async (waited) => {
    if (waited && !deadline.hasTime()) return noTime();
    const bytes = await stores.bodies.read(envelope.body);
    return bodyBudget.forPayload(memoryOfPayload(bytes), async (waited) => {
      if (waited && !deadline.hasTime()) return noTime();
      return runPastRaces(invocation, job, read ?? (await readContents(invocation, envelope, bytes)));
    });
  });
}

async function runPastRaces(invocation: Invocation, job: Job, contents: Contents): Promise<Processed> {
  const { stores, inItemTurns, group } = invocation;
  const { envelope, receiveCount, purpose } = job;
  // The body is read again, because the last run may have changed its payload.
  const rerun = async (): ReturnType<typeof runOnce> =>
    runOnce(invocation, { ...job, fresh: false }, await readContents(invocation, envelope));
  let result = await runOnce(invocation, job, contents);
  for (let reruns = 0; result.outcome === 'lost-race'; reruns++) {
    const { entities, key, run } = result;
    const lost = { outcome: 'wait', why: 'lost-race', until: stores.clock.now(), key, run } as const;
    const backoff = Math.random() * Math.min(2 ** receiveCount * SECOND_MS, LONGEST_RACE_BACKOFF_MS);
    if (reruns === RERUNS) return { ...lost, until: lost.until + Math.ceil(backoff) };
    invocation.observe({ ...lost, group: group.group, envelope, compensation: purpose === 'compensate' });
    result = await inItemTurns(entities, run?.milliseconds ?? 0, rerun);
  }
  return result;
}

async function runOnce(invocation: Invocation, job: Job, contents: Contents): Promise<Processed | (LostRace & Told)> {
  const { group, stores, keyTurns } = invocation;
  const now = stores.clock.now();
  if (job.committed?.reason === 'incomplete') return { outcome: 'dead-letter', failure: { ...job.committed, at: now } };
  if ('unreadable' in contents) {
    // A conflict stays one, since only its ticket knows which key was handled with another payload.
    const { reason = 'unreadable', marker } = job.committed ?? {};
    return { outcome: 'dead-letter', failure: { reason, marker, error: contents.unreadable, at: now, attempts: [] } };
  }

  const { route, key, markerKey, payloadDigest } = contents;
  const turn = markerId(markerKey);
  // Its marker may have expired, so the ticket is what remembers that the key was handled.
  if (job.committed?.marker && markerId(job.committed.marker) === turn)
    return { outcome: 'dead-letter', failure: { ...job.committed, at: now }, key };

  if (job.delivery && job.nudged) await noteNudgedRun(invocation, job.delivery, job.envelope.id, markerKey);
  const work = startWork(
    invocation,
    { ...job, key, markerKey, payloadDigest, retention: group.markerRetention },
    contents,
  );
  const result = (keyTurns.get(turn) ?? Promise.resolve()).then(() => runSteps(work));
  keyTurns.set(
    turn,
    result.catch(() => undefined),
  );
  const outcome = await result;
  return outcome.outcome === 'suspect' ? outcome : { ...outcome, key: route && key, run: work.run };
}

async function runSteps(work: Work): Promise<Outcome | Suspect | LostRace> {
  const { invocation, job } = work;
  const cached = invocation.markers.get(job.markerKey);
  const result = await steps(work, invocation.lambdaContext).finally(work.end);
  const { marker } = work;
  if (marker && job.delivery) await ticketIfCutShort(invocation, job.envelope, marker, job.delivery);
  if (marker && marker !== cached) {
    const committed = marker.state === 'done' || marker.compensation === 'done';
    await (committed ? followCommit(invocation, marker) : wake(invocation, work.moved));
    invocation.markers.remember(marker);
  }
  return result.outcome === 'early' ? parkEarly(invocation, job.envelope, clip(job.key, 256), result.early) : result;
}
