import type { Clock } from '../../core/clock.ts';
import type { BatchSender } from '../../store/batch-sender.ts';
import type { BodyStore } from '../../store/body-store.ts';
import type { Entry } from './entry.ts';
import { nextRound, splitIntoCalls } from './send-rules.ts';

const TRIES = 3;
const RETRY_STEP_MS = 100;
/** Half of a delivery's invisibility, which leaves time for the last call and the acknowledgement. */
const PATIENCE_MS = 15_000;

/** An SQS queue, as a pump uses it. */
export interface Destination {
  /** Throws unless the queue answers. It sends nothing. */
  check(): Promise<void>;
  /** Marks each entry that SQS accepts. Gives the last error if that leaves one out, and never throws. */
  forward(entries: Entry[], ordered: boolean): Promise<unknown>;
}

export interface DestinationServices {
  sender: BatchSender;
  bodies: BodyStore;
  clock: Clock;
}

export function createDestination(queue: string, { sender, bodies, clock }: DestinationServices): Destination {
  /** Throws unless every entry was accepted. */
  async function send(call: Entry[]): Promise<void> {
    const large = call.filter(({ envelope }) => 's3' in envelope.body);
    await Promise.all(large.map(({ envelope, delivery }) => bodies.upload(envelope.body, delivery.message.body)));
    await sender.send(queue, call, (entry) => {
      entry.accepted = true;
    });
  }

  return {
    check: () => sender.check(queue),
    async forward(entries, ordered) {
      const deadline = clock.now() + PATIENCE_MS;
      for (let round = nextRound(entries, ordered); round.length > 0; round = nextRound(entries, ordered)) {
        const results = await Promise.allSettled(splitIntoCalls(round).map(send));
        const error: unknown = results.find((result) => result.status === 'rejected')?.reason;
        const failures = Math.max(0, ...round.filter(({ accepted }) => !accepted).map((entry) => ++entry.failures));
        if (failures >= TRIES || clock.now() >= deadline) return error;
        if (failures > 0) await clock.sleep(failures * RETRY_STEP_MS);
      }
      return undefined;
    },
  };
}
