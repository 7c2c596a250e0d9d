import type { Envelope } from '../../core/envelope.ts';
import { stamp } from '../../core/item.ts';
import { type StateTable, toItem } from '../state-table.ts';
import { RACED, untilWritten } from '../writer.ts';
import { type Gate, gateHeldBy, gateKey } from './gate-item.ts';

export interface Gates {
  get(group: string, orderKey: string): Promise<Gate | undefined>;
  /** The gate, if this message may run. Undefined if another holds it or a line has formed. */
  take(group: string, envelope: Envelope): Promise<Gate | undefined>;
  /** Gives up the holder's hold, if `gate` still has it. `line`: messages wait, and the caller must nudge them. */
  release(gate: Gate): Promise<'free' | 'line'>;
  /** The same, for a message that may or may not hold its gate. Undefined if it does not. */
  releaseIfHeld(group: string, envelope: Envelope): Promise<'free' | 'line' | undefined>;
  /** Waits until the line shows all that this gate does. */
  awaitLine(gate: Gate): Promise<void>;
  /** It does nothing if the gate has changed. */
  noteLineChecked(gate: Gate, lineChecked: true | string): Promise<void>;
  /** Removes a gate whose line was found empty. False if a message has joined since the gate was read. */
  clear(gate: Gate): Promise<boolean>;
}

export function createGates(table: StateTable): Gates {
  const gates: Gates = {
    get: (group, orderKey) => table.get<Gate>(gateKey(group, orderKey)),

    async take(group, envelope) {
      const gate = gateHeldBy(group, envelope);
      const write = table.swap(undefined, gate);
      const unmet = await table.write([write]);
      if (unmet.size === 0) return gate;
      const found = toItem<Gate>(unmet.get(write));
      return found?.holder === envelope.id && !found.summary ? found : undefined;
    },

    release(taken) {
      let gate: Gate | undefined = taken;
      return untilWritten('The gate', async () => {
        if (!gate || gate.holder !== taken.holder) return gate?.summary ? 'line' : 'free';
        const write = gate.summary ? table.swap(gate, stamp<Gate>({ ...gate, holder: undefined })) : table.remove(gate);
        const unmet = await table.write([write]);
        if (unmet.size === 0) return gate.summary ? 'line' : 'free';
        gate = toItem<Gate>(unmet.get(write));
        return RACED;
      });
    },

    async releaseIfHeld(group, { id, orderKey }) {
      const gate = orderKey === undefined ? undefined : await gates.get(group, orderKey);
      return gate?.holder === id ? gates.release(gate) : undefined;
    },

    async awaitLine(gate) {
      if (gate.joined) await table.write([table.barrier({ pk: gate.pk, sk: gate.joined })]);
    },

    async noteLineChecked(gate, lineChecked) {
      await table.write([table.swap(gate, stamp<Gate>({ ...gate, lineChecked }))]);
    },

    clear: async (gate) => (await table.write([table.remove(gate)])).size === 0,
  };
  return gates;
}
