import * as z from 'zod';
import type { Clock } from '../../lib/core/clock.ts';
import { consumer, DependencyError, PermanentError, RetryLater } from '../../lib/index.ts';
import { caller, mortalClock, never } from '../../lib/local/aws/lambda/instance.ts';
import { type BatchCall, type Charge, type Diary, FATES, type Work } from './evidence.ts';
import { chance } from './random.ts';
import { HOUR } from './time.ts';

export type Shop = ReturnType<typeof createShop>;

/** In place of the defaults, which are 30 s and 16 retries over nearly five hours. */
export const QUICK = { timeout: '10s', retry: { delays: ['5s', '10s', '20s'] } };

const amounts = z.record(z.string(), z.string());
const adds = z.array(z.object({ id: z.string(), by: amounts, atLeast: amounts.optional() })).optional();

export const schema = z.object({
  key: z.string(),
  fate: z.enum(FATES).exclude(['garbled']),
  lane: z.string().optional(),
  cents: z.int().optional(),
  adds,
  amends: adds,
});

export interface Behaviour {
  /** Runs before the message meets its fate. */
  before?(work: Work, context): unknown;
  /** Collects the writes. By default it records that the message was handled. */
  write?(work: Work, context): unknown;
  compensates?: boolean;
  /** What a compensation does, besides leaving its record. */
  undo?(work: Work, context): unknown;
  /** Makes it a `handleBatch`, which either throws a message's error or gives it to that message's `fail`. */
  batched?: 'throws' | 'fails';
}

/** Makes consumers that act out each message's fate, and leave a record of each effect in the table `effects`. */
export function createShop(clock: Clock, diary: Diary) {
  /** The groups whose bugs have been fixed. */
  const fixed = new Set<string>();
  const { sleep } = mortalClock(clock);

  const record = ({ tx, tables, group }, row: string, entry: string) =>
    tx.update({
      TableName: tables.effects,
      Key: { id: `${group} ${row}` },
      UpdateExpression:
        'SET entries = list_append(if_not_exists(entries, :none), :entry), #at = list_append(if_not_exists(#at, :none), :at)',
      ExpressionAttributeNames: { '#at': 'times' },
      ExpressionAttributeValues: { ':none': [], ':entry': [entry], ':at': [clock.now()] },
    });
  const handled = ({ key, lane }: Work, context) => record(context, lane ?? key, lane ? key : 'handled');

  /** The entries of calls that have several, with what their call does about an error. */
  const inCompany = new WeakMap<object, Behaviour['batched']>();

  /** Notes a failure, unless it is one that ends a whole call of several messages. */
  function charge(context, cause: Charge['cause'] = 'own failure', { endsCall = false } = {}) {
    const style = inCompany.get(context);
    if (style === 'throws' || (style && endsCall)) return;
    diary.charges.push({ group: context.group, key: context.message.keys[0], cause });
  }

  function crash(): Promise<never> {
    caller().kill(new Error('Out of memory.'));
    return never();
  }

  /** Takes some time, and obeys the signal. */
  async function toil(milliseconds: number, { signal }) {
    await sleep(milliseconds, signal);
    signal.throwIfAborted();
  }

  /** How often each key has asked to be retried later. Its attempts would also count the free runs. */
  const putOff = new Map<string, number>();

  async function meetFate({ fate, key }: Work, context) {
    const { attempt, group, tx, tables } = context;
    if (fate === 'unreachable') throw new DependencyError('500 for this one');
    if (fate === 'refused' || fate === 'needless') {
      const unmet = { TableName: tables.effects, Key: { id: 'none' }, ConditionExpression: 'attribute_exists(id)' };
      return tx.check(unmet, { ifConditionFails: fate === 'refused' ? 'permanent' : 'skip' });
    }
    if (fate === 'junk' || (fate === 'poison' && chance(0.5))) {
      charge(context, 'permanent');
      throw new PermanentError(fate);
    }
    const isBuggy = !fixed.has(group) && (fate === 'bug' || (fate === 'flaky' && attempt < 3));
    const asked = putOff.get(key) ?? 0;
    if (!isBuggy && !['poison', 'hangs', 'crashes'].includes(fate) && !(fate === 'later' && asked < 4)) return;
    charge(context, 'own failure', { endsCall: fate === 'crashes' || fate === 'hangs' });
    if (fate === 'crashes') await crash();
    if (fate === 'hangs') await toil(HOUR, context);
    if (fate !== 'later') throw new Error(fate);
    putOff.set(key, asked + 1);
    throw new RetryLater('11h');
  }

  /** A route's handlers. */
  function route({ before, write = handled, compensates = true, undo, batched }: Behaviour = {}) {
    async function handle(work: Work, context) {
      await before?.(work, context);
      await meetFate(work, context);
      await write(work, context);
    }
    async function compensate(work: Work, context) {
      await undo?.(work, context);
      record(context, work.key, 'compensated');
    }
    return {
      key: ({ key }: Work) => key,
      ...(batched ? { handleBatch: (batch) => handleBatch(batch, handle, batched) } : { handle }),
      ...(compensates && { compensate }),
    };
  }

  /** Each message first collects a write that names the call, so that the checker can tell whose writes committed. */
  async function handleBatch(batch, handle, style: Behaviour['batched']) {
    const members = batch.map(({ payload, message }) => ({ key: payload.key, orderKey: message.messageGroup }));
    const call: BatchCall = { group: batch[0].group, members, succeeded: [] };
    const number = diary.batches.push(call) - 1;
    for (const entry of batch) {
      record(entry, `call ${entry.payload.key}`, `${number}`);
      if (batch.length > 1) inCompany.set(entry, style);
    }
    const runs = await Promise.allSettled(batch.map((entry) => handle(entry.payload, entry)));
    batch[0].signal.throwIfAborted();
    for (const [at, run] of runs.entries()) {
      if (run.status === 'fulfilled') continue;
      if (style === 'throws') throw run.reason;
      batch[at].fail(run.reason);
    }
    call.succeeded = members.filter((_, at) => runs[at].status === 'fulfilled').map(({ key }) => key);
  }

  /** A group without routes. It reads the topic of its own name, unless the options say otherwise. */
  function unrouted(name: string, options, compensates = true) {
    const { max, delays } = options.retry ?? {};
    diary.policies[name] = { attempts: 1 + (max ?? delays?.length ?? 16), compensates };
    return consumer({ group: name, topic: name, uses: { effects: 'write' }, maxConcurrency: 4, ...options });
  }

  const group = (name: string, options, behaviour: Behaviour = {}) =>
    unrouted(name, options, behaviour.compensates).on('*', schema, route(behaviour));

  return { clock, diary, fixed, group, unrouted, route, record, handled, charge, crash, toil };
}
