import { type Clock, within } from '../../../core/clock.ts';
import { BrokerError } from '../../../rocketmq/broker-error.ts';
import type { MasterReader } from '../../../rocketmq/queue-reader.ts';

const ASK_EVERY_MS = 5_000;
/** More than the longest pause between two questions to a broker that is up. */
const FRESH_MS = 15_000;
/** A broker that has restarted lists a Java consumer only after its next heartbeat, which comes every 30 s. */
const REJOIN_MS = 40_000;
/** How long a master that is silent may hold up the others, once in a run. */
const OTHERS_MS = 1_000;
const NAMED = 10;

/** Throws while the group has consumers of its own. They would get the same messages, and overwrite the offsets. */
export type RefuseCompany = (broker: string, master: MasterReader) => Promise<void>;

export function companyGuard(group: string, clock: Clock): RefuseCompany {
  const byBroker = new Map<string, { members: string[]; at: number; doubtUntil: number }>();
  const interrupted = new Set<string>();
  const firstQuestions = new Map<string, Promise<void>>();
  let firstAnswers: Promise<unknown> | undefined;

  async function ask(broker: string, master: MasterReader): Promise<void> {
    const last = byBroker.get(broker) ?? { members: [], at: -Infinity, doubtUntil: 0 };
    if (last.members.length === 0 && clock.now() - last.at < ASK_EVERY_MS && !interrupted.has(broker)) return;
    const listed = await master.members(group).catch((error) => {
      interrupted.add(broker);
      throw error;
    });
    const at = clock.now();
    const mayHaveRestarted = interrupted.delete(broker) || at - last.at > FRESH_MS;
    const doubtUntil = mayHaveRestarted && last.members.length > 0 ? at + REJOIN_MS : last.doubtUntil;
    byBroker.set(broker, { members: listed.length === 0 && at < doubtUntil ? last.members : listed, at, doubtUntil });
  }

  return async (broker, master) => {
    const asking = ask(broker, master);
    if (!firstQuestions.has(broker)) firstQuestions.set(broker, asking);
    await asking;
    // A new run has no memory, so another master's list must make up for one that has just restarted.
    firstAnswers ??= within(clock, OTHERS_MS, Promise.allSettled(firstQuestions.values()));
    await firstAnswers;
    const fresh = [...byBroker.values()].filter(({ at }) => clock.now() - at <= FRESH_MS);
    const members = [...new Set(fresh.flatMap((answer) => answer.members))];
    if (members.length === 0) return;
    const more = members.length > NAMED ? ` and ${members.length - NAMED} more` : '';
    throw new BrokerError(
      'in-use',
      `The group ${group} has other consumers: ${members.slice(0, NAMED).join(', ')}${more}. ` +
        'Beside them, each message would be handled twice. Stop them, and the bridge goes on from their offsets.',
    );
  };
}
