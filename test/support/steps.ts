import type { StepCall } from '../../lib/lambda/consumer/context.ts';
import type { Match } from './faults.ts';

/** Another system, which keeps a ledger of the calls that reach it. */
export function gateway() {
  const ledger: { name: string; key: string }[] = [];
  const keys = (name: string) => ledger.filter((call) => call.name === name).map(({ key }) => key);
  return {
    keys,
    names: () => ledger.map(({ name }) => name),
    /** A step's action. It enters the call, runs `then`, and returns an ID such as `charge-1`. */
    call:
      (name: string, then: () => unknown = () => {}) =>
      async ({ idempotencyKey }: StepCall) => {
        ledger.push({ name, key: idempotencyKey });
        const id = `${name}-${keys(name).length}`;
        await then();
        return { id };
      },
  };
}

/** In a key's first run, the write of a claim whose last step has just begun, or has just returned. */
export function stepWrite(state: 'begun' | 'done'): Match {
  return {
    action: 'PutItem',
    when({ Item }) {
      const last = Item.state?.S === 'claimed' && Item.attempts.L.length === 1 && Item.steps?.L.at(-1).M;
      return Boolean(last) && Boolean(last.doneAt) === (state === 'done');
    },
  };
}
