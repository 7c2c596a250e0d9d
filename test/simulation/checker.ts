import { OUTAGE, type OutsideCall, type Work } from './shop.ts';

/** All that the checker may know. It shares no rule with the product. */
export interface Evidence {
  /** What the producers sent, in order, copies included. */
  sent: (Work & { topic: string; tag: string })[];
  /** The rows of the table `effects`. */
  effects: { id: string; entries?: string[] }[];
  /** The state table's items. */
  // biome-ignore lint/suspicious/noExplicitAny: read as stored, not through the product's types
  items: any[];
  calls: OutsideCall[];
  /** The keys that invocation middleware wrote elsewhere. */
  exported: string[];
  /** Messages that the broker or a queue still holds. */
  undelivered: number;
}

export interface Violation {
  promise: 'nothing lost' | 'once' | 'in order' | 'outages are free';
  detail: string;
}

const GROUPS = {
  ORDERS: ['points', 'stock'],
  STEPS: ['journal'],
  STATES: ['status'],
  PAYMENTS: ['payments'],
  REFUNDS: ['refunds'],
  EXPORTS: ['export'],
  ENTRIES: [],
};

/** For a run that has ended with every bug fixed and every ticket replayed, so that only poison may remain. */
export function check(evidence: Evidence): Violation[] {
  const as = (promise: Violation['promise'], details: Iterable<string>) =>
    [...new Set(details)].map((detail) => ({ promise, detail }));
  return [
    ...as('nothing lost', lost(evidence)),
    ...as('once', doubled(evidence)),
    ...as('in order', disordered(evidence)),
    ...as('outages are free', charged(evidence)),
  ];
}

const entriesOf = ({ effects }: Evidence, group: string, row: string) =>
  effects.find(({ id }) => id === `${group} ${row}`)?.entries ?? [];
const heldIn = ({ items }: Evidence, group: string) =>
  items.flatMap(({ held }) => (held?.group === group ? [held] : []));

function* lost(evidence: Evidence) {
  const { sent, undelivered } = evidence;
  if (undelivered > 0) yield `${undelivered} messages were never delivered`;
  const isTicket = (group: string, reason: string, text: string) =>
    heldIn(evidence, group).some(
      ({ status, failure, envelope }) =>
        status === 'open' && failure.reason === reason && envelope.body.text.includes(text),
    );
  for (const { topic, tag, key, lane, fate, cents } of sent) {
    if (topic === 'EXPORTS' && !evidence.exported.includes(key) && !isTicket('export', 'incomplete', `"${key}"`))
      yield `${key} was not exported, and has no ticket`;
    if (topic === 'ENTRIES') {
      const booked = entriesOf(evidence, 'ledger', 'all').includes(`${key} ${cents}`);
      if (booked === isTicket('ledger', 'conflict', `"cents":${cents}}`))
        yield `${key} ${cents}: booked and a conflict, ${booked}`;
    }
    for (const group of GROUPS[topic]) {
      const effect = { journal: key, status: tag }[group] ?? 'handled';
      if (entriesOf(evidence, group, lane ?? key).includes(effect)) continue;
      const blocked = lane && sent.some((other) => other.lane === lane && other.fate === 'poison' && other.key < key);
      const wanted = blocked ? 'parked' : fate === 'poison' && 'open';
      const held = heldIn(evidence, group).filter(({ envelope }) => envelope.keys[0] === key);
      if (!held.some(({ status }) => status === wanted))
        yield `${group} has no effect of ${key} ${tag} (held: ${held.map(({ status }) => status)})`;
    }
    if (topic !== 'ORDERS') continue;
    const [points, mail] = ['points', 'mail'].map((group) => entriesOf(evidence, group, key).includes('handled'));
    if (points !== mail) yield `${key}: committed ${points}, but published ${mail}`;
    for (const group of fate === 'poison' ? GROUPS.ORDERS : []) {
      if (!entriesOf(evidence, group, key).includes('compensated')) yield `${group} never compensated ${key}`;
    }
  }
}

function* doubled({ effects, calls }: Evidence) {
  for (const { id, entries = [] } of effects) {
    if (new Set(entries).size < entries.length) yield `${id}: ${entries}`;
    if (id === 'ledger all' && new Set(entries.map((entry) => entry.split(' ')[0])).size < entries.length)
      yield `${id}: ${entries}`;
    if (entries[0] === 'handled' && entries.includes('compensated')) yield `${id} was compensated after it succeeded`;
  }
  for (const [at, call] of calls.entries()) {
    for (const earlier of calls.slice(0, at).filter(({ group, key }) => group === call.group && key === call.key)) {
      if (earlier.idempotencyKey !== call.idempotencyKey) yield `${call.key} was passed on with two keys`;
      const leased = call.from < earlier.deadline && call.from < call.deadline;
      if (leased && call.from < (earlier.until ?? earlier.deadline))
        yield `two calls for ${call.key} overlapped at ${call.from}`;
    }
  }
}

function* disordered(evidence: Evidence) {
  for (const lane of new Set(evidence.sent.flatMap(({ lane }) => lane ?? []))) {
    const wanted = [...new Set(evidence.sent.filter((work) => work.lane === lane).map(({ key }) => key))];
    const handled = [...new Set(entriesOf(evidence, 'journal', lane))];
    if (handled.some((key, at) => key !== wanted[at])) yield `${lane}: ${handled}`;
  }
  for (const { id, entries } of evidence.effects.filter(({ id }) => id.startsWith('status '))) {
    if (!'CREATED,PAID,SHIPPED'.startsWith(String([...new Set(entries)]))) yield `${id}: ${entries}`;
  }
}

function* charged(evidence: Evidence) {
  for (const group of ['payments', 'refunds']) {
    for (const { key, failure } of heldIn(evidence, group)) {
      if (failure?.error.message === OUTAGE) yield `${group} gave ${key} up in the outage`;
    }
    const outages = evidence.items.find(({ pk, state }) => pk === `${group}#group` && state)?.state.outages ?? [];
    for (const { key, attempts, state, at: writtenAt } of evidence.items.filter(({ pk }) =>
      pk.startsWith(`${group}#key#`),
    )) {
      // An outage is dated back when the breaker opens. A key that got through before its end needs no refund.
      const owed = outages.filter(({ until }) => state !== 'done' || writtenAt >= until);
      const inOutage = ({ at }) => group === 'refunds' || owed.some(({ from, until }) => at >= from && at < until);
      const spent = attempts.filter((attempt) => attempt.error?.includes(OUTAGE) && !attempt.free && inOutage(attempt));
      if (spent.length > 0) yield `${group} charged ${key} for ${spent.length} attempts in the outage`;
    }
  }
}
