/** Each channel has a queue of its own, so that one that is down neither holds up nor repeats the others' alerts. */
export function alertQueueName(prefix: string, channel: string): string {
  return `${prefix}-alerts-${channel}`;
}

/** Lambda's least for a queue. It bounds how often a channel is posted to. */
export const NOTIFIER_CONCURRENCY = 2;

/** Where a function logs, as the stack sets it up. */
export function logGroupName(functionName: string): string {
  return `/aws/lambda/${functionName}`;
}
