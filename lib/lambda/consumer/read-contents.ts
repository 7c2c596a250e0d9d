import type { Envelope } from '../../core/envelope.ts';
import type { ErrorReport } from '../../core/error-report.ts';
import type { ItemKey } from '../../core/item.ts';
import { markerKey } from '../../core/marker.ts';
import { payloadDigest } from '../../core/payload-digest.ts';
import { type Message, toMessage } from './context.ts';
import type { Route } from './definition.ts';
import type { Invocation } from './invocation.ts';
import { readPayload, routeFor } from './read-payload.ts';

export type Contents =
  | {
      route: Route | undefined;
      payload: unknown;
      key: string;
      message: Message;
      markerKey: ItemKey;
      payloadDigest?: string;
    }
  | { unreadable: ErrorReport };

/** What a message is to this group. It throws only when S3 fails. */
export async function readContents(
  { consumer, group, stores }: Invocation,
  envelope: Envelope,
  fetched?: Uint8Array,
): Promise<Contents> {
  const route = routeFor(consumer, envelope.tag);
  const body = fetched ?? (await stores.bodies.read(envelope.body));
  // An unknown tag is retried, since a deploy may be under way. Its attempts are counted under the message's own ID.
  const reading = route
    ? await readPayload(consumer, route, envelope, body)
    : { payload: undefined, key: envelope.id, message: toMessage(envelope, body) };
  if ('unreadable' in reading) return reading;
  const compares = route && route.ifPayloadDiffers !== 'ignore';
  return {
    ...reading,
    route,
    markerKey: markerKey(group.group, envelope.topic, envelope.tag, reading.key),
    // Taken now, since a handler may change its payload.
    payloadDigest: compares ? payloadDigest(reading.payload, envelope.bodyDigest) : undefined,
  };
}
