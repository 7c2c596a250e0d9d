import { type Evidence, OUTAGE } from '../evidence.ts';
import { entriesOf, heldIn, mayBeGivenUp } from './traces.ts';

/** An outage makes no ticket, and leaves no attempt spent. */
export function* chargedInOutage(evidence: Evidence) {
  for (const group of Object.keys(evidence.policies)) {
    for (const { envelope, failure } of heldIn(evidence, group)) {
      if (failure?.error.message.includes(OUTAGE)) yield `${group} gave ${envelope.keys[0]} up in the outage`;
    }
    const outages = evidence.items.find(({ pk, state }) => pk === `${group}#group` && state)?.state.outages ?? [];
    const markers = evidence.items.filter(({ pk, attempts }) => pk.startsWith(`${group}#key#`) && attempts);
    for (const { key, attempts, state, at: writtenAt } of markers) {
      // Plain errors are refunded when the breaker opens. A key that got through before it closed needs no refund.
      const owed = outages.filter(({ until }) => state !== 'done' || writtenAt >= until);
      const isFree = ({ at, error }) =>
        !error.startsWith(OUTAGE) || owed.some(({ from, until }) => at >= from && at < until);
      const spent = attempts.filter((attempt) => attempt.error?.includes(OUTAGE) && !attempt.free && isFree(attempt));
      if (spent.length > 0) yield `${group} charged ${key} for ${spent.length} attempts in the outage`;
    }
  }
}

/** A message is compensated only if it failed for good, or failed by itself in each of its attempts. */
export function* compensatedForFreeRuns(evidence: Evidence) {
  for (const message of evidence.sent) {
    const { group, key, fate } = message;
    if (
      fate !== 'refused' &&
      entriesOf(evidence, group, key).includes('compensated') &&
      !mayBeGivenUp(evidence, message)
    )
      yield `${group} compensated ${key} (${fate}), which had attempts left`;
  }
}
