import pLimit from 'p-limit';
import { outlivesCommit } from '../core/held.ts';
import type { Marker } from '../core/marker.ts';
import { lookUp } from '../operations/search.ts';
import type { Stage } from '../operations/stage.ts';
import { walkTickets } from '../operations/ticket-index.ts';
import { deadLetterTopic } from '../rocketmq/dead-letters.ts';
import type { CheckedKeys } from './checked-keys.ts';
import type { FileKey } from './key-file.ts';
import type { KeyScope } from './key-scope.ts';
import { type KeyState, keyState, UNSETTLED } from './key-state.ts';
import { readMarkers } from './read-markers.ts';

export type Verdict = FileKey & KeyState;

const KEYS_AT_ONCE = 800;
const QUERIES_AT_ONCE = 32;
const HELD_SAMPLE = 1_000;

/** Where each key stands, in the file's order and a batch at a time. It writes nothing. */
export async function* reconcile(stage: Stage, scope: KeyScope, keys: CheckedKeys): AsyncGenerator<Verdict[]> {
  const { services } = stage;
  const limit = pLimit(QUERIES_AT_ONCE);
  const topics = [scope.topic, deadLetterTopic(scope.group)];
  const inDoubt = await doneKeysWithTickets(stage, scope);

  async function judge(entry: FileKey, marker: Marker | undefined): Promise<Verdict> {
    const settled = marker?.state === 'done' && !inDoubt.has(marker.key);
    const held = settled ? [] : await limit(() => lookUp(stage, 'byKey', scope.group, entry.key));
    const own = held.filter(({ topic, tag }) => topics.includes(topic) && tag === scope.tag);
    return { ...entry, ...keyState(marker, own, services.clock.now()) };
  }

  for await (const batch of keys.batches(KEYS_AT_ONCE)) {
    const markers = await readMarkers(
      services,
      scope,
      batch.map(({ key }) => key),
    );
    yield await Promise.all(batch.map((entry, at) => judge(entry, markers[at])));
  }
}

/** A marker does not name the tickets that came after its commit, and a query for each done key would be slow. */
async function doneKeysWithTickets(stage: Stage, { group }: KeyScope): Promise<Set<string | undefined>> {
  const keys = new Set<string | undefined>();
  for (const status of UNSETTLED) {
    for await (const ticket of walkTickets(stage, { group, status }, { order: 'oldest', step: 500 })) {
      if (outlivesCommit(ticket)) keys.add(ticket.key);
    }
  }
  return keys;
}

/** Whether the group holds messages whose body was never read. One of them may be a key that seems to be missing. */
export async function holdsUnreadMessages(stage: Stage, { group }: KeyScope): Promise<boolean> {
  for (const status of ['parked', 'open'] as const) {
    let seen = 0;
    for await (const { key } of walkTickets(stage, { group, status }, { order: 'newest', step: 100 })) {
      if (key === undefined) return true;
      if (++seen === HELD_SAMPLE) break;
    }
  }
  return false;
}
