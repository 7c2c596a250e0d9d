import { InputError } from '../core/errors.ts';
import type { Consumer } from '../lambda/consumer/definition.ts';
import { routeFor } from '../lambda/consumer/read-payload.ts';

/** What a broker routes a message by. */
export interface Address {
  topic: string;
  tag: string;
}

/** Completes an address from the routes, if they leave only one choice. `place` names the message in errors. */
export function chooseAddress(consumers: readonly Consumer[], named: Partial<Address>, place: string): Address {
  if (named.topic !== undefined && named.tag !== undefined) return { topic: named.topic, tag: named.tag };
  const routes = consumers.flatMap((consumer) => routesOf(consumer, named.topic));
  const groups = consumers.map(({ options }) => options.group);
  const only = (choices: string[], what: keyof Address, cause: string): string | undefined => {
    const distinct = [...new Set(choices)];
    if (distinct.length <= 1) return distinct[0];
    const subject = groups.length > 1 ? `${groups.join(', ')} have` : `${groups[0]} has`;
    throw new InputError(
      `${place}: ${subject} ${cause}. Name the ${what} with --${what} ("${what}" in a test or a message): ${distinct.join(', ')}.`,
    );
  };

  const tags = routes.map(({ tag }) => tag);
  const tag = named.tag ?? only(tags, 'tag', 'several routes')?.replace(/^\*$/, '') ?? '';
  const wanted = tags.includes(tag) ? tag : '*';
  const topics = routes.flatMap((route) => (route.tag === wanted ? route.topic : []));
  const topic = named.topic ?? only(topics, 'topic', `routes for ${tag || 'any tag'} on several topics`);
  return { topic: topic ?? consumers.flatMap(({ options }) => options.topic)[0] ?? '', tag };
}

/** Each route with the first topic whose messages can reach it. */
function routesOf(consumer: Consumer, onlyTopic: string | undefined): Address[] {
  const topics = [consumer.options.topic].flat().filter((topic) => topic === (onlyTopic ?? topic));
  return consumer.routes.flatMap((route) => {
    const { tag } = route;
    const topic = topics.find((topic) => routeFor(consumer, { topic, tag }) === route);
    return topic === undefined ? [] : { topic, tag };
  });
}

/** The consumers that would run a handler for the address, or else all of them. */
export function readersOf(consumers: readonly Consumer[], address: Address): readonly Consumer[] {
  const readers = consumers.filter(
    (consumer) => [consumer.options.topic].flat().includes(address.topic) && routeFor(consumer, address),
  );
  return readers.length > 0 ? readers : consumers;
}
