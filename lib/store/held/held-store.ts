import { randomUUID } from 'node:crypto';
import type { Log } from '../../aws/log.ts';
import type { Clock } from '../../core/clock.ts';
import { digest } from '../../core/digest.ts';
import { DAY_MS } from '../../core/duration.ts';
import { type Envelope, inlineBody, type StoredBody } from '../../core/envelope.ts';
import { awaitedMove, type Held, newHeld } from '../../core/held.ts';
import { type ItemKey, stamp } from '../../core/item.ts';
import { awsName } from '../../topology/aws-names.ts';
import type { BodyStore } from '../body-store.ts';
import { bodyRemoval, type Removal } from '../due.ts';
import type { StateTable } from '../state-table.ts';
import type { Write } from '../writer.ts';
import { RACED, untilWritten } from '../writer.ts';
import { type Gate, gateKey, gateWithLine, placeInLine } from './gate-item.ts';
import { type HeldItem, heldKey, toHeldItem } from './held-item.ts';

/** Returns the record as it should be, or undefined to leave it as it is. It may be called again after a race. */
export type HeldChange = (held: Held | undefined) => Held | undefined | Promise<Held | undefined>;

export interface HeldUpdate {
  /** The record afterwards. */
  held?: Held;
  /** `vetoed`: the condition of a write in `also` failed, so nothing was written. */
  result: 'written' | 'unchanged' | 'vetoed';
}

export interface CreateOptions {
  also?: Write[];
  /** Without it, a record that exists is left as it is. */
  ifExists?(held: Held): Held | undefined;
}

export interface HeldStore {
  get(group: string, id: string): Promise<Held | undefined>;
  /** Changes a record, its place in a line or an entity's list, and `also`, in one transaction. */
  update(group: string, id: string, change: HeldChange, also?: Write[]): Promise<HeldUpdate>;
  /** Stores the record that `start` makes of a new one. If its body is in S3, it gets a copy that does not expire. */
  create(
    group: string,
    envelope: Envelope,
    start: (held: Held) => Held | undefined,
    options?: CreateOptions,
  ): Promise<HeldUpdate & { created: boolean }>;
  /** The bytes as a body for this record. If they go to S3, they are removed again unless the record comes to name them. */
  storeBody(group: string, id: string, bytes: Uint8Array): Promise<StoredBody>;
  /** The IDs of the messages that wait for an entity to move. */
  waitingFor(group: string, entity: string): AsyncGenerator<string>;
  /** The IDs of the first messages in an order key's line. */
  line(group: string, orderKey: string, limit: number): Promise<string[]>;
}

const entityPartition = (group: string, entity: string): string => `${group}#early#${entity}`;

export function createHeldStore(table: StateTable, bodies: BodyStore, clock: Clock, log: Log): HeldStore {
  /** Lists are items of their own, because an index cannot be read consistently. */
  function listWrites(before: Held | undefined, after: Held): Write[] {
    const [was, is] = [listEntry(before), listEntry(after)];
    if (was?.pk === is?.pk) return [];
    return [...(was ? [table.delete(was)] : []), ...(is ? [table.put(stamp({ ...is, id: after.id } as ItemKey))] : [])];
  }

  /** The gate changes with the line, so that nobody clears it from under a message that is just joining. */
  async function gateWrites(before: Held | undefined, after: Held): Promise<Write[]> {
    const { group, id, envelope } = after;
    const joins = after.inLine && !before?.inLine;
    const discarded = before?.inLine && after.status === 'discarded';
    if (!joins && !discarded) return [];
    const gate = await table.get<Gate>(gateKey(group, envelope.orderKey ?? id));
    const next = gateWithLine(group, envelope, gate, clock.now());
    // Steady traffic must not put off the sweep's next look at the line.
    const sooner = joins && gate?.summary && gate.holder !== id ? { dueAt: gate.dueAt, summary: gate.summary } : {};
    // So that whoever waits for the last to join has waited for all of them.
    const previous = gate?.joined && gate.joined !== next.joined ? [{ pk: gate.pk, sk: gate.joined }] : [];
    return [table.swap(gate, { ...next, ...sooner }), ...previous.map(table.barrier)];
  }

  /** Each object has a removal of its own, from before it is uploaded until its record names it. */
  function bodyWrites(before: Held | undefined, after: Held): Write[] {
    const [was, is] = [objectsOf(before), objectsOf(after)];
    const removal = (s3: string): Removal => removalOf(after.group, after.id, s3, clock.now());
    return [
      ...is.filter((s3) => !was.includes(s3)).map((s3) => table.delete(removal(s3))),
      ...was.filter((s3) => !is.includes(s3)).map((s3) => table.put(removal(s3))),
    ];
  }

  async function withOwnBody(group: string, envelope: Envelope): Promise<Envelope> {
    const { id, body } = envelope;
    if (!('s3' in body) || body.s3.startsWith(bodyPrefix(group, id))) return envelope;
    return { ...envelope, body: await store.storeBody(group, id, await bodies.read(body)) };
  }

  const store: HeldStore = {
    get: async (group, id) => (await table.get<HeldItem>(heldKey(group, id)))?.held,

    update: (group, id, change, also = []) =>
      untilWritten<HeldUpdate>(`The held message ${id}`, async () => {
        const item = await table.get<HeldItem>(heldKey(group, id));
        const before = item?.held;
        const after = await change(before);
        if (!after) return { held: before, result: 'unchanged' };
        const own = [
          table.swap(item, toHeldItem(after, clock.now())),
          ...listWrites(before, after),
          ...bodyWrites(before, after),
          ...(await gateWrites(before, after)),
        ];
        const unmet = await table.write([...own, ...also]);
        if (unmet.size === 0) return { held: after, result: 'written' };
        return own.some((write) => unmet.has(write)) ? RACED : { held: before, result: 'vetoed' };
      }),

    async create(group, envelope, start, { also, ifExists } = {}) {
      const now = clock.now();
      let own: Envelope | undefined;
      let isNew = false;
      const change: HeldChange = async (found) => {
        isNew = !found;
        if (found) return ifExists?.(found);
        own ??= await withOwnBody(group, envelope);
        return start(newHeld(group, own, now));
      };
      const { held, result } = await store.update(group, envelope.id, change, also);
      const created = isNew && result === 'written';
      if (created && held?.failure) {
        const { id: ticket, key, failure } = held;
        log.warn('Ticket opened', { group, ticket, key, messageId: envelope.messageId, reason: failure.reason });
      }
      return { held, result, created };
    },

    async storeBody(group, id, bytes) {
      const inline = inlineBody(bytes);
      if (inline) return inline;
      const s3 = bodyPrefix(group, id) + randomUUID();
      await table.write([table.put(removalOf(group, id, s3, clock.now() + DAY_MS))]);
      await bodies.upload({ s3 }, bytes);
      return { s3 };
    },

    async *waitingFor(group, entity) {
      const values = { ':pk': entityPartition(group, entity) };
      for await (const { id } of table.queryAll<{ id: string }>({
        KeyConditionExpression: 'pk = :pk',
        values,
        ConsistentRead: true,
      })) {
        yield id;
      }
    },

    async line(group, orderKey, limit) {
      const { items } = await table.query<{ id: string }>({
        KeyConditionExpression: 'pk = :pk AND begins_with(sk, :held)',
        values: { ':pk': gateKey(group, orderKey).pk, ':held': 'held#' },
        ConsistentRead: true,
        Limit: limit,
      });
      return items.map(({ id }) => id);
    },
  };
  return store;
}

const bodyPrefix = (group: string, id: string): string => `held/${awsName(group)}/${id}/`;

function objectsOf(held: Held | undefined): string[] {
  return [held?.envelope.body, held?.edited?.body].flatMap((body) => (body && 's3' in body ? [body.s3] : []));
}

function removalOf(group: string, id: string, s3: string, at: number): Removal {
  return bodyRemoval({ pk: heldKey(group, id).pk, sk: `body#${digest(s3)}` }, id, { s3 }, at);
}

function listEntry(held: Held | undefined): ItemKey | undefined {
  if (held?.inLine) return placeInLine(held.group, held.envelope);
  const early = held && awaitedMove(held);
  return early && { pk: entityPartition(held.group, early.entity), sk: held.id };
}
