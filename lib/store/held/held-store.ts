import type { Clock } from '../../core/clock.ts';
import type { Envelope } from '../../core/envelope.ts';
import { awaitedMove, type Held } from '../../core/held.ts';
import { type ItemKey, stamp } from '../../core/item.ts';
import { awsName } from '../../topology/aws-names.ts';
import type { BodyStore } from '../body-store.ts';
import type { StateTable } from '../state-table.ts';
import { RACED, untilWritten } from '../until-written.ts';
import type { Write } from '../writer.ts';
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

export interface HeldStore {
  get(group: string, id: string): Promise<Held | undefined>;
  /** Changes a record, its place in a line or an entity's list, and `also`, in one transaction. */
  update(group: string, id: string, change: HeldChange, also?: Write[]): Promise<HeldUpdate>;
  /** The envelope with its body, if that is in S3, copied to where it does not expire. */
  preserve(group: string, envelope: Envelope): Promise<Envelope>;
  /** The IDs of the messages that wait for an entity to move. */
  waitingFor(group: string, entity: string): AsyncGenerator<string>;
  /** The IDs of the first messages in an order key's line. */
  line(group: string, orderKey: string, limit: number): Promise<string[]>;
}

const entityPartition = (group: string, entity: string): string => `${group}#early#${entity}`;

export function createHeldStore(table: StateTable, bodies: BodyStore, clock: Clock): HeldStore {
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

  return {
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
          ...(await gateWrites(before, after)),
        ];
        const unmet = await table.write([...own, ...also]);
        if (unmet.size === 0) return { held: after, result: 'written' };
        return own.some((write) => unmet.has(write)) ? RACED : { held: before, result: 'vetoed' };
      }),

    async preserve(group, envelope) {
      // Each record has objects of its own, since they are removed with it.
      if (!('s3' in envelope.body) || envelope.body.s3.startsWith(heldBodyKey(group, envelope.id, ''))) return envelope;
      const body = { s3: heldBodyKey(group, envelope.id, envelope.bodyDigest) };
      await bodies.upload(body, await bodies.read(envelope.body));
      return { ...envelope, body };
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
}

/** Where a held message's original or edited body is kept, if it is too large for the record. */
export function heldBodyKey(group: string, id: string, bodyDigest: string): string {
  return `held/${awsName(group)}/${id}/${bodyDigest}`;
}

function listEntry(held: Held | undefined): ItemKey | undefined {
  if (held?.inLine) return placeInLine(held.group, held.envelope);
  const early = held && awaitedMove(held);
  return early && { pk: entityPartition(held.group, early.entity), sk: held.id };
}
