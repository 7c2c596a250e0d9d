import { type GateFacts, gateState, holderTurnsOnDeadLetters, turnsOnDeadLetters } from '../../core/gate.ts';
import type { Delivery } from '../../core/job.ts';
import type { Nudge } from '../../store/due.ts';
import type { Gate } from '../../store/held/gate-item.ts';
import type { Invocation } from './invocation.ts';
import type { Disposition } from './process-job.ts';
import { runHeld } from './run-held.ts';

/** One nudge's way along an order key's line. */
interface Walk {
  invocation: Invocation;
  orderKey: string;
  delivery: Delivery;
  /** The token of the gate whose line is known to be visible. */
  awaited?: string;
}

type Next = Disposition | 'look-again' | 'new-nudge';

/** Handles the messages behind a gate in order, up to the first ticket, and clears the gate after the last. */
export async function workLine(
  invocation: Invocation,
  nudge: Required<Nudge>,
  delivery: Delivery,
): Promise<Disposition> {
  const walk: Walk = { invocation, orderKey: nudge.orderKey, delivery };
  let next = await advance(walk, true);
  while (next === 'look-again') next = await advance(walk, false);
  if (next !== 'new-nudge') return next;
  await invocation.queues.nudge(nudge);
  return 'acknowledge';
}

async function advance(walk: Walk, firstLook: boolean): Promise<Next> {
  const { invocation, orderKey, delivery } = walk;
  const { stores, group, deadline, admission } = invocation;
  const gate = await stores.gates.get(group.group, orderKey);
  if (!gate) return 'acknowledge';
  // A long line must not use up this nudge's receives.
  if (!gate.holder && !firstLook && (!deadline.hasTime() || admission.probe)) return 'new-nudge';

  const state = gateState(gate.holder ? await readHolder(invocation, gate.holder, gate) : await readLine(walk, gate));
  switch (state.name) {
    case 'blocked':
      if (gate.lineChecked !== true) await checkLine(invocation, orderKey, gate, gate.lineChecked);
      return 'acknowledge';
    case 'taken':
    case 'gathering':
      return 'acknowledge';
    case 'abandoned':
      await stores.gates.release(gate);
      return 'look-again';
    case 'empty':
      return (await stores.gates.clear(gate)) ? 'acknowledge' : 'look-again';
    case 'moved-on':
      return 'look-again';
    case 'ready': {
      const disposition = await runHeld(invocation, state.first, delivery);
      if (disposition === 'acknowledge') return 'look-again';
      // If this nudge came back, the messages that it committed would look cut short.
      return !firstLook && invocation.hasAfterHook && 'until' in disposition ? 'new-nudge' : disposition;
    }
  }
}

/** Lambda may deliver a message again after it was deleted. If that dies with the gate taken, nothing comes to free it. */
async function readHolder({ stores, queues, group }: Invocation, holder: string, gate: Gate): Promise<GateFacts> {
  const gone =
    holderTurnsOnDeadLetters(gate.summary?.chore.since, stores.clock.now()) &&
    (await queues.isEmpty('deadLetterQueue'));
  return { holder: gone || (await stores.held.get(group.group, holder)) ? 'settled' : 'under-way' };
}

async function readLine(walk: Walk, gate: Gate): Promise<GateFacts> {
  const { stores, queues, group } = walk.invocation;
  if (gate.token !== walk.awaited) await stores.gates.awaitLine(gate);
  walk.awaited = gate.token;
  const [id] = await stores.held.line(group.group, walk.orderKey, 1);
  if (id === undefined) return { line: 'empty' };
  const first = await stores.held.get(group.group, id);
  const dlqIsEmpty = turnsOnDeadLetters(first, stores.clock.now()) && (await queues.isEmpty('deadLetterQueue'));
  return { line: 'waiting', first, dlqIsEmpty };
}

/** The first release parked messages with no task for the sweep, so nothing else would have their keys checked. */
async function checkLine(
  invocation: Invocation,
  orderKey: string,
  gate: Gate,
  upTo: string | undefined,
): Promise<void> {
  const { stores, queues, group, deadline } = invocation;
  for await (const { id, sk } of stores.held.restOfLine(group.group, orderKey, upTo)) {
    await queues.nudge({ held: id });
    if (!deadline.hasTime()) return stores.gates.noteLineChecked(gate, sk);
  }
  await stores.gates.noteLineChecked(gate, true);
}
