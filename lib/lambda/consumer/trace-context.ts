import type { OutgoingMessage } from '../../core/outgoing-message.ts';

const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;
const TRACESTATE = /^[ -~]{1,512}$/;

/**
 * Continues the incoming message's W3C trace, unless the outgoing one names its own. A malformed context is left
 * behind, since the broker could refuse the message for it.
 */
export function withTraceContext(message: OutgoingMessage, incoming: Record<string, string>): OutgoingMessage {
  const { traceparent = '', tracestate = '' } = incoming;
  if (!TRACEPARENT.test(traceparent) || message.properties?.traceparent !== undefined) return message;
  const context = { traceparent, ...(TRACESTATE.test(tracestate) && { tracestate }) };
  return { ...message, properties: { ...context, ...message.properties } };
}
