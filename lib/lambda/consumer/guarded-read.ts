import type { Job } from '../../core/job.ts';
import { readingKey } from '../../core/marker.ts';
import { isOutageError } from '../../core/outage-error.ts';
import { claim } from './claim.ts';
import type { Outcome, Run } from './events.ts';
import type { Ended, Suspect } from './hold.ts';
import { startPastRun } from './incomplete-tickets.ts';
import type { Invocation } from './invocation.ts';
import { type Contents, readContents } from './read-payload.ts';
import { recordFailure } from './record-failure.ts';

/** The body could not be read this time, or ever. */
export type Unread = Suspect | (Outcome & { run?: Run });

/**
 * Reads a body as a run of its own, under a marker of the message, since its key is not known yet. So a decoder or a
 * schema that crashes the function, or whose service is down, is judged by the rules for a handler. `failure` is the
 * error of a read that was tried already.
 */
export async function guardedRead(
  invocation: Invocation,
  job: Job,
  bytes: Uint8Array,
  failure?: unknown,
): Promise<Contents | Unread> {
  const { group, stores } = invocation;
  const { envelope, delays, replay, receiveCount } = job;
  const markerKey = readingKey(group.group, envelope);
  const own = {
    key: envelope.id,
    markerKey,
    retention: group.queue.retention,
    outageLimit: group.outageLimit,
    reading: true,
  };
  const reading = { envelope, delays, replay, receiveCount, purpose: 'handle', fresh: false, ...own } as const;
  const work = { invocation, job: reading, past: startPastRun(reading).past };
  const claimed = await claim(work);
  if ('result' in claimed) return unread(job, claimed);

  const { hold, run } = claimed;
  let contents: Contents;
  try {
    if (failure) throw failure;
    contents = await readContents(invocation, envelope, bytes);
  } catch (error) {
    if (!isOutageError(error)) throw error;
    return unread(job, await recordFailure(work, hold, run, error));
  }
  if (hold.marker) await stores.table.write([stores.table.remove(hold.marker)]);
  return contents;
}

function unread({ committed }: Job, ended: Ended): Unread {
  // Only a commit can be early or lose a race.
  const result = ended.result as Suspect | Outcome;
  if (result.outcome === 'suspect') return result;
  if (result.outcome !== 'dead-letter' || !committed) return { ...result, run: ended.run };
  // A conflict stays one, since only its ticket knows which key was handled with another payload.
  return { ...result, failure: { ...result.failure, reason: committed.reason, marker: committed.marker } };
}
