import { clip } from '../../core/error-report.ts';
import { BrokerError, mayPass, mqadmin } from '../broker-error.ts';
import { ANSWER } from './codes.ts';
import { DamagedData, type Frame } from './frames.ts';

export interface Server {
  role: 'name server' | 'broker';
  address: string;
}

/** What a request is about, by the broker's own names. With a group, it is a consumer's. */
export interface Subject {
  topic?: string;
  group?: string;
}

/** 4.x reports a refusal by its ACL as an error of its own. 5.x uses a code that also means "switched off". */
export function isRefusedByAcl({ code, remark }: Frame): boolean {
  if (code === ANSWER.systemError) return remark.includes('AclException');
  return code === ANSWER.noPermission && !/ is forbidden|subscription group no permission/.test(remark);
}

export function explainAnswer(answer: Frame, { role, address }: Server, { topic, group }: Subject): BrokerError {
  const { code, remark } = answer;
  const server = `The ${role} at ${address}`;
  const text = remark.replace(/^[\w.]+Exception: |, org\.apache\..*|\s*\n.*/gs, '');
  const said = `${code}: ${clip(text, 300)}`;
  if (isRefusedByAcl(answer)) {
    const needs = group ? `Sub on the topic ${topic} and the group ${group}` : `Pub on the topic ${topic}`;
    const check = topic ? `Check credentialsSecret, and that its user has ${needs}.` : 'Check credentialsSecret.';
    return new BrokerError('credentials', `${server} refused the credentials (${said}). ${check}`);
  }
  if (topic && code === ANSWER.noTopic) {
    return new BrokerError('no-topic', `${server} has no route to the topic ${topic}. ${mayPass(topic)}`);
  }
  if (group && code === ANSWER.noGroup) {
    return new BrokerError(
      'no-group',
      `${server} has no group ${group}. Create it: ${mqadmin.createGroup(group, false)}`,
    );
  }
  if (code === ANSWER.badFilter || remark.includes('filter message by')) {
    const fix =
      code === ANSWER.badFilter ? "Correct the consumer's filter." : 'Set enablePropertyFilter=true in broker.conf.';
    return new BrokerError('filter', `${server} refused the filter of the group ${group} (${said}). ${fix}`);
  }
  if (code === ANSWER.illegalMessage) {
    return new BrokerError('refused', `${server} refused this for the topic ${topic} (${said}).`);
  }
  return new BrokerError('failed', `${server} failed (${said}).`);
}

export function explainSocket(error: Error, { role, address }: Server, handshaking = false): BrokerError {
  const options = { cause: error };
  const port =
    role === 'broker' ? 'brokerIP1 in its broker.conf is an address that works from here' : PORT_OF_NAME_SERVER;
  if (error instanceof DamagedData) {
    const message = `The ${role} at ${address} sent ${error.message}. If this lasts, check that ${port}.`;
    return new BrokerError('failed', message, options);
  }
  const details = error.message.trim() || (error as NodeJS.ErrnoException).code;
  if (handshaking) {
    return new BrokerError(
      'tls',
      `TLS with the ${role} at ${address} failed (${details}). Check that it serves TLS, with a certificate for ` +
        'that name. A private CA goes in caSecret.',
      options,
    );
  }
  return new BrokerError(
    'unreachable',
    `The ${role} at ${address} cannot be reached (${details}). Check that it runs, that ${port}, and that the ` +
      'network lets this through.',
    options,
  );
}

const PORT_OF_NAME_SERVER = 'this is the port of a name server (9876, not 8081 or 10911)';
