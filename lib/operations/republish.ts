import { encodeMessage } from '../core/encode-message.ts';
import { InputError } from '../core/errors.ts';
import type { Held } from '../core/held.ts';
import type { EncodedMessage } from '../core/outgoing-message.ts';
import { REPLAY_PROPERTY, replayMark } from '../core/replay-mark.ts';
import { RESERVED_PROPERTIES } from '../core/reserved-names.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import type { Stage } from './stage.ts';

/** A ticket's message for its topic, marked so that the ticket's own group skips it. Or why it cannot go there. */
export async function topicCopy(
  stage: Stage,
  { group, subscriptions }: GroupTopology,
  { envelope, edited }: Held,
): Promise<EncodedMessage | string> {
  const { site, topic, tag, keys, messageGroup, deliverAt, damage } = envelope;
  const subscribed = subscriptions.some((known) => known.site === site && known.topic === topic);
  if (!subscribed) return 'Its topic is not known, or no longer subscribed. Replay it to the group.';
  if (damage && !edited) return 'Its body is damaged. Edit it first.';

  const { body, bodyDigest } = edited ?? envelope;
  const own = Object.entries(envelope.properties).filter(([name]) => !RESERVED_PROPERTIES.has(name));
  const properties = { ...Object.fromEntries(own), [REPLAY_PROPERTY]: replayMark(group, { topic, tag, bodyDigest }) };
  const bytes = await stage.stores.bodies.read(body);
  try {
    const message = { topic, tag, key: keys, properties, messageGroup, deliverAt, body: bytes };
    return encodeMessage(message, stage.stores.clock.now());
  } catch (error) {
    if (error instanceof InputError) return `The broker would refuse it. ${error.message}`;
    throw error;
  }
}
