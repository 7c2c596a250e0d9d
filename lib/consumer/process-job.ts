import middy from '@middy/core';
import { clip } from '../core/error-report.ts';
import type { Job } from '../core/job.ts';
import { NO_EARLY_TIMEOUT } from './deadline.ts';
import type { Outcome, Run } from './events.ts';
import { followCommit, wake } from './follow-commit.ts';
import type { Invocation } from './invocation.ts';
import { markerId } from './marker-cache.ts';
import { parkEarly } from './parking.ts';
import { type Contents, readContents } from './read-contents.ts';
import { runHandler } from './run-handler.ts';
import { claim } from './steps/claim.ts';
import { commit } from './steps/commit.ts';
import { feedBreaker } from './steps/feed-breaker.ts';
import { recordFailure } from './steps/record-failure.ts';
import type { StepResult, Suspect, Work } from './work.ts';

/** `before` runs from the top, and `after` and `onError` from the bottom. The response is theirs, not the handler's. */
const steps = middy<Work, StepResult, unknown>(runHandler as never, NO_EARLY_TIMEOUT).use([
  recordFailure,
  feedBreaker,
  claim,
  commit,
]);

export type Processed = Suspect | (Outcome & { key?: string; run?: Run });

/** Takes one job from its body to its marker. It throws only when DynamoDB, S3 or SQS fails. */
export async function processJob(invocation: Invocation, job: Job, read?: Contents): Promise<Processed> {
  const { group, services, turns } = invocation;
  const reading = read ?? (await readContents(invocation, job.envelope));
  if ('unreadable' in reading) {
    return {
      outcome: 'dead-letter',
      failure: { reason: 'unreadable', error: reading.unreadable, at: services.clock.now(), attempts: [] },
    };
  }

  const { route, key, markerKey, payload, payloadDigest } = reading;
  // Its marker may have expired, so the ticket is what remembers that the key was handled.
  if (job.conflict?.marker && markerId(job.conflict.marker) === markerId(markerKey))
    return { outcome: 'dead-letter', failure: { ...job.conflict, at: services.clock.now() }, key };
  const keyed = { ...job, key, markerKey, payloadDigest, retention: group.markerRetention };
  const work: Work = {
    invocation,
    job: keyed,
    route,
    payload,
    claimed: false,
    budget: { spent: 0, attempts: [] },
    collected: [],
    moved: [],
  };
  const turn = markerId(keyed.markerKey);
  const result = (turns.get(turn) ?? Promise.resolve()).then(() => takeTurn(work));
  turns.set(
    turn,
    result.catch(() => undefined),
  );
  const outcome = await result;
  return outcome.outcome === 'suspect' ? outcome : { ...outcome, key: route && key, run: work.run };
}

async function takeTurn(work: Work): Promise<Outcome | Suspect> {
  const { invocation, job } = work;
  const cached = invocation.markers.get(job.markerKey);
  const result = await steps(work, invocation.lambdaContext);
  const { marker } = work;
  if (marker && marker !== cached) {
    const committed = marker.state === 'done' || marker.compensation === 'done';
    if (committed) await followCommit(invocation, marker);
    else await wake(invocation, work.moved);
    invocation.markers.remember(marker);
  }
  return result.outcome === 'early' ? parkEarly(invocation, job.envelope, clip(job.key, 256), result.early) : result;
}
