import { expect, test } from 'vitest';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';

const startOf = (start, groups = {}) =>
  topologyFor([points({ start })], { stage: { groups } }).topology.groups[0].start;
const MARCH = Date.UTC(2025, 2, 1);

test.each([
  [undefined, 'deploy'],
  ['deploy', 'deploy'],
  ['earliest', 'earliest'],
  ['2025-03-01T00:00:00Z', MARCH],
  ['2025-03-01T08:00:00+08:00', MARCH],
  ['2025-03-01T00:00:00.250Z', MARCH + 250],
  [new Date(MARCH), MARCH],
  ['1969-01-01T00:00:00Z', 0],
])('start: %j means %j', (written, meant) => {
  expect(startOf(written)).toBe(meant);
});

test('a stage overrides the start of a consumer file', () => {
  expect(startOf('earliest', { points: { start: '2025-03-01T00:00:00Z' } })).toBe(MARCH);
  expect(startOf('earliest', { points: { start: undefined } })).toBe('earliest');
});

test.each([
  'latest',
  '2025-03-01',
  '2025-03-01T08:00:00',
  '2025-03-01 08:00:00Z',
  '2025-02-30T00:00:00Z',
  '03/01/2025',
  MARCH,
  null,
  new Date(Number.NaN),
])('start: %j is refused, with the forms that it can take', (start) => {
  expect(() => startOf(start)).toThrow(
    /^functions\/consumers\/points\.ts: start is .*, but it must be "deploy", "earliest", a Date, or a time with its zone[^\n]*$/,
  );
});

test('a start in the future is refused, in a consumer file and in a stage', () => {
  expect(() => startOf(new Date(Date.now() + 3_600_000))).toThrow(/a group cannot start in the future/);
  expect(() => startOf('deploy', { points: { start: '2999-01-01T00:00:00Z' } })).toThrow(/cannot start in the future/);
});
