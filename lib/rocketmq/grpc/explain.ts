import { status as GrpcStatus } from '@grpc/grpc-js';
import { clip } from '../../core/error-report.ts';
import { BrokerError, mayPass, mqadmin } from '../broker-error.ts';
import { type Definition, definition } from './protocol.ts';

const { Code } = definition;

const NO_ANSWER = [
  GrpcStatus.UNAVAILABLE,
  GrpcStatus.DEADLINE_EXCEEDED,
  GrpcStatus.CANCELLED,
  GrpcStatus.UNIMPLEMENTED,
];

/** Where a call went, and what it was about. */
export interface CallPlace {
  /** As the settings give it. */
  endpoint: string;
  /** What was called: the endpoint, or an address from its route. */
  address: string;
  tls: boolean;
  topic: string;
  group?: { name: string; ordered: boolean };
}

/** Throws unless the broker's answer is a success. Mixed results pass, so their entries must be read too. */
export function checkStatus(status: Definition.Status | undefined, place: CallPlace): void {
  const code = status?.getCode() ?? Code.CODE_UNSPECIFIED;
  if (code === Code.OK || code === Code.MULTIPLE_RESULTS || code === Code.MESSAGE_NOT_FOUND) return;
  throw explainAnswer(code, status?.getMessage() ?? 'no status', place);
}

function explainAnswer(code: number, text: string, { address, topic, group }: CallPlace): BrokerError {
  const broker = `The broker at ${address}`;
  const said = `${code}: ${clip(text.replace(/^[\w.]+Exception: |\n.*/gs, ''), 300)}`;
  if (code === Code.UNAUTHORIZED || code === Code.FORBIDDEN) {
    const needs = group ? `Sub on the topic ${topic} and the group ${group.name}` : `Pub on the topic ${topic}`;
    return new BrokerError(
      'credentials',
      `${broker} refused the credentials (${said}). Check credentialsSecret, and that its user has ${needs}.`,
    );
  }
  if (code === Code.TOPIC_NOT_FOUND) {
    return new BrokerError('no-topic', `${broker} has no route to the topic ${topic}. ${mayPass(topic)}`);
  }
  // A proxy that runs apart from its broker caches the type by itself, so it can have the route back and not the type.
  if (code === Code.MESSAGE_PROPERTY_CONFLICT_WITH_TYPE && text.includes('expected type is UNSPECIFIED')) {
    return new BrokerError('no-topic', `${broker} knows no type for the topic ${topic}. ${mayPass(topic)}`);
  }
  if (group && (code === Code.CONSUMER_GROUP_NOT_FOUND || /group.*(not exist|not found)/i.test(text))) {
    const command = mqadmin.createGroup(group.name, group.ordered);
    return new BrokerError('no-group', `${broker} has no group ${group.name}. Create it: ${command}`);
  }
  if (code === Code.ILLEGAL_FILTER_EXPRESSION || /parse the consumer's subscription|filter message by/i.test(text)) {
    return new BrokerError(
      'filter',
      `${broker} refused the filter of the group ${group?.name} (${said}). ` +
        "Correct the consumer's filter. SQL92 also needs enablePropertyFilter=true in broker.conf.",
    );
  }
  // 400xx is a bad request; 413xx and 431xx are too large.
  if ([400, 413, 431].includes(Math.floor(code / 100))) {
    return new BrokerError('refused', `${broker} refused this for the topic ${topic} (${said}).`);
  }
  return new BrokerError('failed', `${broker} failed (${said}).`);
}

/** For an error of gRPC's own, where the broker gave no status. */
export function explainTransport(error: Error & { code?: number; details?: string }, place: CallPlace): BrokerError {
  const { endpoint, address, tls } = place;
  const details = (error.details ?? error.message)
    .replace(/^No connection established\. Last error: (Error: )?/, '')
    .replace(/\.? Resolution note: .*$/s, '')
    .trim();
  const options = { cause: error };
  if (error.code === GrpcStatus.UNAUTHENTICATED) return explainAnswer(Code.UNAUTHORIZED, details, place);
  if (error.code !== undefined && !NO_ANSWER.includes(error.code)) {
    return explainAnswer(Code.INTERNAL_SERVER_ERROR, details, place);
  }
  if (address !== endpoint) {
    return new BrokerError(
      'route',
      `The broker at ${endpoint} sends its clients on to ${address}, which cannot be reached (${details}). ` +
        'Open the way to that address, or have the proxy give out one that works from here ' +
        '(brokerIP1, useEndpointPortFromRequest).',
      options,
    );
  }
  if (tls && /certificate|\bssl\b|\btls\b/i.test(details)) {
    return new BrokerError(
      'tls',
      `TLS with the broker at ${address} failed (${details}). Check that it serves TLS, with a certificate for ` +
        'that name. A private CA goes in caSecret.',
      options,
    );
  }
  return new BrokerError(
    'unreachable',
    `The broker at ${address} cannot be reached (${details}). Check that it runs, that this is the port of its ` +
      'gRPC proxy (8081, not 9876 or 10911), and that the network lets this through.',
    options,
  );
}
