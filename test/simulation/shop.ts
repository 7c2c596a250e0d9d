import * as z from 'zod';
import type { Clock } from '../../lib/core/clock.ts';
import { consumer, DependencyError, PermanentError, RetryLater } from '../../lib/index.ts';
import { caller, mortalClock, never } from '../../lib/local/aws/lambda/instance.ts';
import { type Charge, type Diary, FATES, type Work } from './evidence.ts';
import { chance } from './random.ts';
import { HOUR } from './time.ts';

export type Shop = ReturnType<typeof createShop>;

/** In place of the defaults, which are 30 s and 16 retries over nearly five hours. */
export const QUICK = { timeout: '10s', retry: { delays: ['5s', '10s', '20s'] } };

const schema = z.object({
  key: z.string(),
  fate: z.enum(FATES).exclude(['garbled']),
  lane: z.string().optional(),
  cents: z.int().optional(),
});

interface Behaviour {
  /** Runs before the message meets its fate. */
  before?(work: Work, context): unknown;
  /** Collects the writes. By default it records that the message was handled. */
  write?(work: Work, context): unknown;
  compensates?: boolean;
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
  const charge = ({ group, key }, cause: Charge['cause'] = 'own failure') => diary.charges.push({ group, key, cause });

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
    charge(context);
    if (fate === 'crashes') await crash();
    if (fate === 'hangs') await toil(HOUR, context);
    if (fate !== 'later') throw new Error(fate);
    putOff.set(key, asked + 1);
    throw new RetryLater('11h');
  }

  /** The group reads the topic of its own name, unless the options say otherwise. */
  function group(name: string, options, { before, write = handled, compensates = true }: Behaviour = {}) {
    const { max, delays } = options.retry ?? {};
    diary.policies[name] = { attempts: 1 + (max ?? delays?.length ?? 16), compensates };
    return consumer({ group: name, topic: name, uses: { effects: 'write' }, maxConcurrency: 4, ...options }).on(
      '*',
      schema,
      {
        key: ({ key }: Work) => key,
        async handle(work: Work, context) {
          await before?.(work, context);
          await meetFate(work, context);
          await write(work, context);
        },
        ...(compensates && { compensate: ({ key }: Work, context) => record(context, key, 'compensated') }),
      },
    );
  }

  return { clock, diary, fixed, group, record, handled, charge, crash, toil };
}
