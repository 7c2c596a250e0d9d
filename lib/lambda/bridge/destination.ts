import { GetQueueAttributesCommand, SendMessageBatchCommand, type SQSClient } from '@aws-sdk/client-sqs';
import type { Clock } from '../../core/clock.ts';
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
  sqs: SQSClient;
  bodies: BodyStore;
  clock: Clock;
}

export function createDestination(QueueUrl: string, { sqs, bodies, clock }: DestinationServices): Destination {
  /** Throws unless every entry was accepted. */
  async function send(call: Entry[]): Promise<void> {
    const large = call.filter(({ envelope }) => 's3' in envelope.body);
    await Promise.all(large.map(({ envelope, delivery }) => bodies.upload(envelope.body, delivery.message.body)));
    const Entries = call.map(({ text, fifo }, index) => ({ Id: String(index), MessageBody: text, ...fifo }));
    const { Successful = [], Failed = [] } = await sqs.send(new SendMessageBatchCommand({ QueueUrl, Entries }));
    for (const { Id } of Successful) (call[Number(Id)] as Entry).accepted = true;
    if (Successful.length === call.length) return;
    throw new Error(
      `SQS refused ${Failed.length} of ${call.length} messages: ${Failed[0]?.Code}, ${Failed[0]?.Message}`,
    );
  }

  return {
    async check() {
      await sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['QueueArn'] }));
    },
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
