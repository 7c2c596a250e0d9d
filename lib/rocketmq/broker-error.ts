import { InputError } from '../core/errors.ts';
import { DEAD_LETTER_READER, isDeadLetterReader } from './dead-letters.ts';

export type BrokerProblem =
  | 'unreachable' // no answer from the endpoint
  | 'tls' // the handshake failed
  | 'route' // the endpoint answers, but the address in its route does not
  | 'credentials' // wrong, or without the permission
  | 'no-topic' // it does not exist, or its broker is down or has just started: a proxy answers alike
  | 'no-group'
  | 'not-orderly' // an ordered consumer on a group that the broker does not keep in order
  | 'filter'
  | 'in-use' // the group has consumers other than the bridge
  | 'refused' // this very message or request: trying it again cannot help
  | 'failed'; // the broker's own trouble, which may pass

/** Its message says what happened, where, and what to do. */
export class BrokerError extends InputError {
  override name = 'BrokerError';
  readonly problem: BrokerProblem;

  constructor(problem: BrokerProblem, message: string, options?: ErrorOptions) {
    super(message, options);
    this.problem = problem;
  }
}

export function hasProblem(error: unknown, ...problems: BrokerProblem[]): error is BrokerError {
  return error instanceof BrokerError && problems.includes(error.problem);
}

/** An answer, or why there is none. */
export type Told<Answer> = Answer | BrokerError;

export function told<Answer>(asking: Promise<Answer>): Promise<Told<Answer>> {
  return asking.catch((error) => {
    if (error instanceof BrokerError) return error;
    throw error;
  });
}

/** The commands that put a broker right. */
export const mqadmin = {
  findTopic: (topic: string): string => `mqadmin topicRoute -n NAMESRV -t ${quoted(topic)}`,
  /** 4.x has no types. */
  createTopic: (topic: string, type?: string): string =>
    `mqadmin updateTopic -n NAMESRV -c CLUSTER -t ${quoted(topic)}${type ? ` -a +message.type=${type}` : ''}`,
  allowReading: (topic: string): string => `mqadmin updateTopicPerm -n NAMESRV -c CLUSTER -t ${quoted(topic)} -p 6`,
  createGroup: (group: string, ordered: boolean): string =>
    `mqadmin updateSubGroup -n NAMESRV -c CLUSTER -g ${quoted(group)}${ordered ? ' -o true' : ''}` +
    (isDeadLetterReader(group) ? ` -r ${DEAD_LETTER_READER.retries}` : ''),
  /** Without the topic, it fails for a group that only the bridge has consumed. */
  progress: (group: string, topic: string): string =>
    `mqadmin consumerProgress -n NAMESRV -g ${quoted(group)} -t ${quoted(topic)}`,
  /** In epoch milliseconds, since mqadmin reads a date in the zone of the machine that it runs on. */
  moveGroup: (group: string, topic: string, time: number): string =>
    `mqadmin resetOffsetByTime -n NAMESRV -g ${quoted(group)} -t ${quoted(topic)} -s ${time}`,
};

/** One answer cannot show that a topic is missing, and creating one that exists resets its type and its queues. */
export function mayPass(topic: string): string {
  return (
    "That is so while the topic's broker is down, and for up to a minute after it starts, so try again. " +
    `If it lasts, check the name and run splashdown doctor, or ask the name server: ${mqadmin.findTopic(topic)}`
  );
}

/** A name may hold `|`, which a shell would take for a pipe. */
function quoted(name: string): string {
  return /^[\w%-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
}
