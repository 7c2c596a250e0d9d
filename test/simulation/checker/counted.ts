import { type Add, type Evidence, type Sent, SKEW_MS } from '../evidence.ts';
import { entriesOf, handledAt } from './traces.ts';

/** Decimal text as a count of billionths. */
function exact(text = '0'): bigint {
  const [whole, fraction = ''] = text.split('.');
  return BigInt(whole + fraction.padEnd(9, '0'));
}

const sumOf = (adds: Add[], id: string, name: string) =>
  adds.reduce((sum, add) => sum + (add.id === id ? exact(add.by[name]) : 0n), 0n);

/** One copy of each message that adds. */
const adders = ({ sent }: Evidence) => [
  ...new Map(sent.filter(({ adds }) => adds).map((message) => [message.key, message])).values(),
];

const floorsOf = (adds: Add[]) =>
  adds.flatMap(({ id, atLeast = {} }) => Object.entries(atLeast).map(([name, floor]) => ({ id, name, floor })));

/** Each counter is the sum of the adds of the keys that were handled, and of the compensations that committed. */
export function* inexact(evidence: Evidence) {
  const messages = adders(evidence);
  const committed = messages.flatMap((message) => [
    ...(handledAt(evidence, message) === undefined ? [] : message.adds),
    ...(entriesOf(evidence, message.group, message.key).includes('compensated') ? (message.amends ?? []) : []),
  ]);
  for (const { id, by } of messages.flatMap(({ adds, amends = [] }) => [...adds, ...amends])) {
    for (const name of Object.keys(by)) {
      const stored = evidence.levels.findLast((level) => level.id === id)?.values[name];
      const wanted = sumOf(committed, id, name);
      if (exact(stored) !== wanted) yield `${id}.${name} is ${stored}, not ${wanted} billionths`;
    }
  }
}

/** The messages of one write have an order in which none leaves a counter below its own floor. */
export function* belowFloor(evidence: Evidence) {
  const messages = adders(evidence);
  for (const { key, adds } of messages) {
    for (const { id, name, floor } of floorsOf(adds)) {
      // A repeated request is noted again, and may by then find the counter lower.
      const level = evidence.levels.find((level) => level.id === id && level.keys.includes(key));
      if (!level) continue;
      // In the best order, those with a lower floor come later.
      const hasLower = (other: Sent) =>
        floorsOf(other.adds).some((one) => one.id === id && one.name === name && exact(one.floor) < exact(floor));
      const later = messages.filter((other) => level.keys.includes(other.key) && hasLower(other));
      const takenLater = later.reduce((sum, other) => sum - sumOf(other.adds, id, name), 0n);
      if (exact(level.values[name]) + takenLater < exact(floor))
        yield `${key} left ${id}.${name} below ${floor}, in a write that ended at ${level.values[name]}`;
    }
  }
}

/** A message is refused only if, at some moment of that run, its own adds to one item would have passed their floor. */
export function* refusedNeedlessly(evidence: Evidence) {
  for (const { group, key, adds } of adders(evidence)) {
    for (const { from, until } of evidence.refusals.filter((one) => one.group === group && one.key === key)) {
      const passesFloor = ({ id, name, floor }) => {
        const levels = evidence.levels.filter((level) => level.id === id && level.at <= until);
        const during = levels.filter(({ at }) => at >= from - SKEW_MS);
        const before = levels.at(-during.length - 1);
        return [before, ...during].some((level) => exact(level?.values[name]) + sumOf(adds, id, name) < exact(floor));
      };
      if (!floorsOf(adds).some(passesFloor)) yield `${group} refused ${key} at ${until}, although it fitted`;
    }
  }
}
