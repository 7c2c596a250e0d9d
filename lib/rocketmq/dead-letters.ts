/**
 * The group that reads every `%DLQ%` topic. A dead letter keeps its count of deliveries, so a group with the usual
 * limit is never given it: the proxy dead-letters it again instead, and for its own group does so without end.
 */
export const DEAD_LETTER_READER = { group: 'splashdown-dlq', retries: 10_000 };

/** Also in a namespace. */
export function isDeadLetterReader(group: string): boolean {
  return group.split('%').at(-1) === DEAD_LETTER_READER.group;
}

export function deadLetterTopic(group: string): string {
  return `%DLQ%${group}`;
}

/** Where a classic consumer of the group leaves the messages that it is to try again. */
export function retryTopic(group: string): string {
  return `%RETRY%${group}`;
}
