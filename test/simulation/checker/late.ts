import type { Evidence, Sent } from '../evidence.ts';
import { HOUR, MINUTE } from '../time.ts';
import { aheadOf, handledAt, heldOf, mayBeGivenUp } from './traces.ts';

/** How long a healthy message may take after the last fault. Back-offs grow with the time that it has waited. */
const allowance = (waited: number) => 30 * MINUTE + Math.min(waited, HOUR);

/** A healthy message is handled within its allowance of any calm that lasts so long. */
export function* late(evidence: Evidence) {
  for (const message of healthy(evidence)) {
    const finished = handledAt(evidence, message);
    const { calmFrom, dueAt } = deadlineOf(evidence, message);
    if ((finished ?? evidence.now) <= dueAt) continue;
    const outcome = finished ? `${Math.round((finished - calmFrom) / MINUTE)} minutes after the last fault` : 'never';
    yield `${message.group} handled ${message.key} ${outcome}`;
  }
}

/** Whether a healthy message is unfinished, and still has time. */
export function isAwaited(evidence: Evidence): boolean {
  return healthy(evidence).some(
    (message) => handledAt(evidence, message) === undefined && evidence.now <= deadlineOf(evidence, message).dueAt,
  );
}

/** Nothing is wrong with them, or with what is ahead of them. The ledger's keys come with several fates. */
function healthy(evidence: Evidence): Sent[] {
  const isSound = (message: Sent) =>
    message.fate === 'fine' &&
    !(mayBeGivenUp(evidence, message) && heldOf(evidence, message).some(({ failure }) => failure));
  return evidence.sent.filter(
    (message) => message.group !== 'ledger' && isSound(message) && aheadOf(evidence, message).every(isSound),
  );
}

function deadlineOf({ troubles }: Evidence, { group, at }: Sent) {
  const own = troubles.filter((trouble) => (trouble.group ?? group) === group);
  let calmFrom = at;
  const dueAt = () => calmFrom + allowance(calmFrom - at);
  for (const { from, until } of own.sort((a, b) => a.from - b.from)) {
    if (from <= dueAt()) calmFrom = Math.max(calmFrom, until);
  }
  return { calmFrom, dueAt: dueAt() };
}
