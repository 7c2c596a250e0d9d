const GROUP_TOPIC = /^%(RETRY|DLQ)%/;

/** Whether it is a group's `%RETRY%` or `%DLQ%` topic. */
export const isGroupTopic = (topic: string): boolean => GROUP_TOPIC.test(topic);

/** A topic or a group as an open-source broker stores it: `shop%orders`, and `%RETRY%shop%points`. */
export function inNamespace(namespace: string, name: string): string {
  const kind = GROUP_TOPIC.exec(name)?.[0] ?? '';
  const rest = name.slice(kind.length);
  return !namespace || rest.startsWith(`${namespace}%`) ? name : `${kind}${namespace}%${rest}`;
}

export function outOfNamespace(namespace: string, topic: string): string {
  return namespace && topic.startsWith(`${namespace}%`) ? topic.slice(namespace.length + 1) : topic;
}
