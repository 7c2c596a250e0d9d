import { createRequire } from 'node:module';
import { expect, test } from 'vitest';
import { cachingConditions } from '../../../lib/local/aws/dynamodb/condition-cache.ts';

const require = createRequire(import.meta.url);

/** The embedded DynamoDB has wrapped the parser that is loaded, so this loads another. */
function plainParser() {
  const path = require.resolve('dynalite/db/conditionParser');
  const loaded = require.cache[path];
  delete require.cache[path];
  const { parse } = require(path);
  if (loaded) require.cache[path] = loaded;
  return parse;
}

function outcome(parse, expression: string, attrNames: object, attrVals: object) {
  const unused = (given: object) => Object.fromEntries(Object.keys(given).map((name) => [name, true]));
  const left = { unusedAttrNames: unused(attrNames), unusedAttrVals: unused(attrVals) };
  const context = { ...left, attrNames, attrVals, isReserved: () => false, compare: require('dynalite/db').compare };
  return { tree: parse(expression, { context }), ...left };
}

test.each([
  '#a = :x OR attribute_not_exists(b.c[1])',
  'begins_with(#a, :x) AND b IN (:x, :y)',
  '#a BETWEEN :x AND :y',
  'attribute_type(#a, :x)',
  '#a = b',
])('%s parses as it does without the cache, whatever came before', (expression) => {
  const plain = plainParser();
  const cached = cachingConditions(plain);
  for (const names of [{ '#a': 'a' }, { '#a': 'b' }, { '#a': 'a', '#spare': 'c' }, {}]) {
    for (const x of [{ S: 'N' }, { S: 'z' }, { N: '1' }, undefined]) {
      const values = { ...(x && { ':x': x }), ':y': { S: 'm' } };
      expect(outcome(cached, expression, names, values)).toEqual(outcome(plain, expression, names, values));
    }
  }
});
