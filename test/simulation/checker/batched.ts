import type { Evidence } from '../evidence.ts';
import { entriesOf, handledAt, heldOf, mayBeGivenUp } from './traces.ts';

const batchedMessages = ({ sent, batches }: Evidence) =>
  sent.filter(({ group, key }) =>
    batches.some((call) => call.group === group && call.members.some((member) => member.key === key)),
  );

/** A handled key has the writes of one call, which returned and did not fail it. Any other key has none. */
export function* discardedButCommitted(evidence: Evidence) {
  for (const message of batchedMessages(evidence)) {
    const { group, key } = message;
    const numbers = entriesOf(evidence, group, `call ${key}`);
    if (numbers.length !== (handledAt(evidence, message) === undefined ? 0 : 1))
      yield `${group} committed the writes of the calls [${numbers}] for ${key}`;
    for (const number of numbers)
      if (!evidence.batches[number].succeeded.includes(key)) yield `${group} committed ${key} of failed call ${number}`;
  }
}

/** A call has no two messages of one business key, or of one order key. */
export function* misbatched({ batches, policies }: Evidence) {
  for (const { group, members } of batches.filter(({ group }) => group in policies)) {
    const names = members.map(({ key, orderKey }) => orderKey ?? key);
    if (new Set(names).size < names.length) yield `${group} got ${members.map(({ key }) => key)} in one call`;
  }
}

/** A message that shares a call or an add spends an attempt, or is given up, only for failing alone or through `fail`. */
export function* chargedForNeighbours(evidence: Evidence) {
  const sharing = [...batchedMessages(evidence), ...evidence.sent.filter(({ adds }) => adds)];
  for (const message of sharing.filter(({ fate }) => fate !== 'refused')) {
    const { group, key, messageId } = message;
    const own = evidence.charges.filter((charge) => charge.group === group && charge.key === key).length;
    const marker = evidence.items.find(
      ({ pk, message }) => pk.startsWith(`${group}#key#`) && message.messageId === messageId,
    );
    const spent = marker?.attempts.filter(({ error, free }) => error && !free) ?? [];
    if (spent.length > own)
      yield `${group} charged ${key} for [${spent.map(({ error }) => error)}], but it failed alone ${own} times`;
    if (heldOf(evidence, message).some(({ failure }) => failure) && !mayBeGivenUp(evidence, message))
      yield `${group} made a ticket of ${key}, which had attempts left`;
  }
}
