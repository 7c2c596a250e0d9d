import type { Marker } from './marker.ts';
import type { Failure } from './queue-message.ts';

export type Copy = Pick<Marker['message'], 'id' | 'bodyDigest' | 'payloadDigest'>;

/** Whether a message for a key that is done is another piece of business than the one that was handled. */
export function conflictsWith({ message: handled }: Marker, copy: Copy): boolean {
  if (handled.payloadDigest === undefined) return false;
  return (
    copy.id !== handled.id && copy.bodyDigest !== handled.bodyDigest && copy.payloadDigest !== handled.payloadDigest
  );
}

export function conflictFailure({ pk, sk, key, at, message }: Marker, now: number): Failure {
  const text = [
    'Its key was handled with another payload, so this message was not.',
    `The other was message ${message.messageId}, at ${new Date(at).toISOString()}.`,
    'If both count, give this one a key of its own and replay it. Otherwise discard it.',
  ].join('\n');
  return {
    reason: 'conflict',
    at: now,
    error: { name: 'Conflict', message: text },
    attempts: [],
    key,
    marker: { pk, sk },
  };
}
