import { isClosed } from '../../lib/core/held.ts';
import { readState } from '../../lib/local/pipeline-contents.ts';
import type { Stage } from '../../lib/operations/stage.ts';
import type { Gate } from '../../lib/store/held/gate-item.ts';

const SHOWN = 30;

/** One server may be the cause of the stall, so a section that cannot be read says so and spares the others. */
async function section(title: string, reading: Promise<object[]>): Promise<string> {
  try {
    const rows = await reading;
    return [`${title}: ${rows.length}`, ...rows.slice(0, SHOWN).map((row) => `  ${JSON.stringify(row)}`)].join('\n');
  } catch (error) {
    return `${title} cannot be read: ${error}`;
  }
}

/** Where a stage's unfinished messages are: in its queues, held, or behind a gate. */
export async function describeStall(stage: Stage): Promise<string> {
  const state = readState(stage);
  const depths = stage.topology.groups.flatMap((group) =>
    (['queue', 'deadLetterQueue'] as const).map(async (which) => ({
      name: group[which].name,
      ...(await stage.stores.queues(group).depth(which)),
    })),
  );
  const held = state.then(({ held }) =>
    held
      .filter((record) => !isClosed(record))
      .map(({ group, id, key, envelope: { orderKey }, status, failure }) => {
        return { group, id, key, orderKey, status, reason: failure?.reason, error: failure?.error.message };
      }),
  );
  const gates = state.then(({ items }) => items.filter((item): item is Gate => item.sk === 'gate'));
  const sections = [section('Queues', Promise.all(depths)), section('Held records', held), section('Gates', gates)];
  return (await Promise.all(sections)).join('\n');
}
