import { expect, test } from 'vitest';
import { readInDefaultFunction } from '../bench/bodies/in-default-function.ts';

test.each([
  ['elements that lack every field', /fails its schema: items\.0\.sku: .*; and more$/],
  ['elements out of range', /fails its schema: items\.0: Too small.*; and more$/],
  ['bad values in a record', /fails its schema: items\._0\.sku: .*; and more$/],
  ['bad elements in a union', /fails its schema: items: /],
  ['bad lists in many unions', /fails its schema: items\.0: /],
  ['nested lists, read twice', /references repeat too much/],
  ['lists without end', /nested more than 1000 levels/],
  ['bad elements and another library', /stopped when it had taken a third of the function's heap/],
])('4 MiB of %s become a ticket within the heap of a default function', async (name, reason) => {
  expect((await readInDefaultFunction(name)).ticket).toMatch(reason);
});
