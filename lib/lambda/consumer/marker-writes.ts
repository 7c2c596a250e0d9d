import type { TransactionCanceledException } from '@aws-sdk/client-dynamodb';
import { type Budget, withAttempt } from '../../core/attempts.ts';
import { type BeforeAttempt, beforeAttempt } from '../../core/before-attempt.ts';
import { conflictFailure, conflictsWith } from '../../core/conflict.ts';
import { clip } from '../../core/error-report.ts';
import { blameless, Unwritable } from '../../core/errors.ts';
import type { Marker } from '../../core/marker.ts';
import { type Change, nextMarker } from '../../core/next-marker.ts';
import type { Failure } from '../../core/queue-message.ts';
import { toItem } from '../../store/state-table.ts';
import { isRejection, type UnmetConditions } from '../../store/writer.ts';
import type { Outcome } from './events.ts';
import type { Collected } from './tx.ts';
import { StoreFailure, type Work } from './work.ts';

export function decide({ invocation, marker, job }: Work): BeforeAttempt {
  return beforeAttempt(marker, job, invocation.stores.clock.now(), invocation.watch.state.outages);
}

/**
 * Changes the marker, with the handler's writes if any. After `overtaken`, `work.marker` is the one that was in
 * the way. UnmetConditions are those of the handler's own conditions.
 */
export async function writeMarker(
  work: Work,
  budget: Budget,
  change: Change,
  collected: Collected[] = [],
): Promise<'written' | 'overtaken' | UnmetConditions> {
  const { stores, commit, commits } = work.invocation;
  const next = nextMarker(work.marker, work.job, budget, change, stores.clock.now());
  const write = stores.table.swap(work.marker, next);
  if (change.state === 'committed') {
    work.commitTokens.push(next.token);
    commits.add(work.past);
  }
  const { signal } = work.spoiled;
  const unmet = await commit(write, collected, signal).catch((error) => {
    if (collected.length > 0 && error === signal.reason) throw error;
    throw collected.length > 0 && isRejection(error) ? rejected(error, collected) : new StoreFailure(error);
  });
  if (unmet.has(write)) {
    work.marker = toItem<Marker>(unmet.get(write));
    return 'overtaken';
  }
  if (unmet.size > 0) return unmet;
  work.marker = next;
  return 'written';
}

/** DynamoDB will not take the handler's writes. If the request itself is invalid, it never will. */
function rejected(error: TransactionCanceledException | Error, collected: Collected[]): Error {
  const reasons = ('CancellationReasons' in error && error.CancellationReasons) || [];
  // The marker is the first write.
  const at = reasons.findIndex(({ Code }) => Code === 'ValidationError');
  const items = collected[at - 1]?.item ?? clip(collected.map(({ item }) => item).join(', '), 300);
  const message = `DynamoDB refused the write to ${items}: ${reasons[at]?.Message ?? error.message}`;
  return error.name === 'ValidationException'
    ? new Unwritable(message, { cause: error })
    : blameless(new Error(message, { cause: error }));
}

/**
 * The outcome of a run whose result could not be written. Undefined if it may still be: the run had no claim to
 * lose, and the marker that it found would have let it start.
 */
export function afterOvertaken(work: Work): Outcome | undefined {
  const decision = decide(work);
  if (decision.action !== 'run' && decision.action !== 'give-up') return outcomeOf(work, decision);
  const now = work.invocation.stores.clock.now();
  if (work.claimed || decision.action === 'give-up' || decision.afterCrash)
    return { outcome: 'wait', until: now, why: 'in-progress' };
  work.budget = withAttempt(decision.budget, work.run?.at ?? now);
  return undefined;
}

/** The outcome of a decision that runs and writes nothing. */
export function outcomeOf(work: Work, decision: Exclude<BeforeAttempt, { action: 'run' | 'give-up' }>): Outcome {
  if (decision.action === 'wait') return { outcome: 'wait', until: decision.until, why: decision.why };
  const { marker } = decision;
  if (decision.action === 'finished') return ofCopy(work, marker);
  if (decision.action === 'given-up' && marker.death) {
    return deadLetter(work, { ...marker.death, ticket: decision.copy ? marker.message.id : undefined });
  }
  const message = 'This key was given up and compensated. Replay it with confirmation to handle it all the same.';
  return deadLetter(work, {
    reason: 'compensated',
    error: { name: 'Compensated', message },
    at: work.invocation.stores.clock.now(),
  });
}

function ofCopy({ job: { envelope, payloadDigest }, invocation }: Work, marker: Marker): Outcome {
  if (payloadDigest !== undefined && conflictsWith(marker, { ...envelope, payloadDigest }))
    return { outcome: 'dead-letter', failure: conflictFailure(marker, invocation.stores.clock.now()) };
  if (marker.state !== 'done') return { outcome: 'compensated' };
  const uncompared =
    payloadDigest !== undefined && marker.message.payloadDigest === undefined && marker.importedBy === undefined;
  return { outcome: 'duplicate', differs: uncompared && marker.message.bodyDigest !== envelope.bodyDigest };
}

export function deadLetter(
  { job, marker, route }: Work,
  { reason, error, at, ticket }: Pick<Failure, 'reason' | 'error' | 'at' | 'ticket'>,
): Extract<Outcome, { outcome: 'dead-letter' }> {
  // A compensation makes up for the whole message, which would be too much if a part of it has happened.
  const compensable = Boolean(route?.compensate) && !marker?.death?.blameless && !marker?.movesMade;
  const keyed = route && { key: marker?.key, marker: job.markerKey, payloadDigest: job.payloadDigest, compensable };
  return { outcome: 'dead-letter', failure: { reason, error, at, ticket, attempts: marker?.attempts ?? [], ...keyed } };
}
