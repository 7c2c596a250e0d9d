import { consumer } from 'splashdown';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { chooseAddress } from '../../lib/local/choose-address.ts';

/** A route is `TAG` or `TOPIC/TAG`. */
const group = (topic, ...routes) =>
  routes.reduce(
    (built, route) => {
      const [tag, topic] = route.split('/').reverse();
      return built.on(topic ? { topic, tag } : tag, z.any(), { key: String, handle() {} });
    },
    consumer({ group: 'g', topic }),
  );
const both = ['ORDERS', 'REFUNDS'];

test.each([
  ['the only route, on the first topic', [group(both, 'PAID')], {}, 'ORDERS PAID'],
  ['no tag for a route that takes any', [group(both, '*')], {}, 'ORDERS '],
  ['the topic of the only route with the tag', [group(both, 'PAID', 'REFUNDS/MADE')], { tag: 'MADE' }, 'REFUNDS MADE'],
  [
    "the tag of a topic's only route",
    [group(both, 'ORDERS/PAID', 'REFUNDS/MADE')],
    { topic: 'REFUNDS' },
    'REFUNDS MADE',
  ],
  ['a route for the tag before one for any', [group(both, 'ORDERS/*', 'REFUNDS/A')], { tag: 'A' }, 'REFUNDS A'],
  ['a route for any tag', [group(both, 'ORDERS/A', 'REFUNDS/*')], { tag: 'B' }, 'REFUNDS B'],
  ["another group's topic", [group('ORDERS', 'A'), group('REFUNDS', 'B')], { tag: 'B' }, 'REFUNDS B'],
  ['what two groups agree on', [group('ORDERS', 'A'), group('ORDERS', 'A')], {}, 'ORDERS A'],
  ['the first topic for a tag without a route', [group(both, 'A')], { tag: 'B' }, 'ORDERS B'],
])('a message gets %s', (_, consumers, named, expected) => {
  const { topic, tag } = chooseAddress(consumers, named, 'data');

  expect(`${topic} ${tag}`).toBe(expected);
});

test.each([
  [[group(both, 'A', 'B')], {}, /^data: g has several routes\. Name the tag with --tag .*: A, B\.$/],
  [[group(both, 'ORDERS/A', 'REFUNDS/A')], {}, /routes for A on several topics.*--topic.*: ORDERS, REFUNDS\.$/],
  [[group(both, 'ORDERS/A', 'A')], { tag: 'A' }, /: ORDERS, REFUNDS\.$/],
  [[group('ORDERS', 'A'), group('REFUNDS', 'A')], { tag: 'A' }, /g, g have routes for A .*: ORDERS, REFUNDS\.$/],
])('a choice is left to the user: %#', (consumers, named, message) => {
  expect(() => chooseAddress(consumers, named, 'data')).toThrow(message);
});
