import { dimensionsOf, METRICS, type MetricName, type MetricScope, NAMESPACE } from '../aws/emf.ts';

/** One line on a CloudWatch chart. Resources go by name, so nothing here depends on a deploy. */
export interface Series {
  namespace: string;
  metricName: string;
  dimensions: Record<string, string>;
  statistic: string;
  /** Its dimension is the ID of the group's mapping, which the stack adds: a mapping has no name. */
  ofMapping?: true;
}

const QUEUE_METRICS = {
  visible: 'ApproximateNumberOfMessagesVisible',
  hidden: 'ApproximateNumberOfMessagesNotVisible',
  age: 'ApproximateAgeOfOldestMessage',
};

export function ownSeries(stack: string, metricName: MetricName, scope: MetricScope = {}, statistic?: string): Series {
  return {
    namespace: NAMESPACE,
    metricName,
    dimensions: dimensionsOf(stack, scope),
    statistic: statistic ?? METRICS[metricName].statistic,
  };
}

export function queueSeries(QueueName: string, metric: keyof typeof QUEUE_METRICS): Series {
  return { namespace: 'AWS/SQS', metricName: QUEUE_METRICS[metric], dimensions: { QueueName }, statistic: 'Maximum' };
}

export function functionSeries(
  FunctionName: string,
  metricName: 'ConcurrentExecutions' | 'Errors' | 'Throttles' | 'RecursiveInvocationsDropped',
): Series {
  const statistic = metricName === 'ConcurrentExecutions' ? 'Maximum' : 'Sum';
  return { namespace: 'AWS/Lambda', metricName, dimensions: { FunctionName }, statistic };
}

export function mappingSeries(metricName: 'FailedInvokeEventCount' | 'DeletedEventCount'): Series {
  return { namespace: 'AWS/Lambda', metricName, dimensions: {}, statistic: 'Sum', ofMapping: true };
}

/** A series, or CloudWatch metric math over several. */
export type Signal = Series | { expression: string; using: Record<string, Series> };

/** With fewer attempts in a minute, one unlucky message would be a rate of 100%. */
const LEAST_ATTEMPTS = 10;

/** The percentage of attempts that ended in a retry. `id` keeps the names of several groups on one chart apart. */
export function retryRate(stack: string, group: string, id = ''): Signal {
  return {
    expression: `IF(attempts${id} >= ${LEAST_ATTEMPTS}, 100 * FILL(retries${id}, 0) / attempts${id}, 0)`,
    using: {
      [`retries${id}`]: ownSeries(stack, 'Retries', { group }),
      [`attempts${id}`]: ownSeries(stack, 'HandlerTime', { group }, 'SampleCount'),
    },
  };
}
