import { expect, test } from 'vitest';
import { filterFrom, selectionFrom } from '../../lib/cli/commands/dlq/choose-tickets.ts';
import { startOperator } from '../operations/operator.ts';
import { fail, points } from '../support/groups.ts';
import { START } from '../support/harness.ts';

test('a selection is never everything by accident, and a name must mean one ticket', async () => {
  const groups = ['points', 'stock'].map((group) => points({ group, retry: { max: 0 }, breaker: false }, () => fail()));
  const { operations, order, clock } = await startOperator(groups);
  await order(1);
  const select = (names: string[], options = {}) =>
    selectionFrom({ ...operations, now: clock.now } as never, names, options);

  await expect(select([])).rejects.toThrow('No tickets are selected');
  await expect(select(['A1'], { all: true })).rejects.toThrow('both named and filtered');
  await expect(select(['A1'])).rejects.toThrow('"A1" names 2 tickets');
  await expect(select(['A2'])).rejects.toThrow('No ticket has');
  expect(await select(['A1'], { group: 'stock' })).toMatchObject({ tickets: [{ group: 'stock' }] });
});

test('times are ages, or UTC unless they name a zone', () => {
  const since = (text: string) => filterFrom({ since: text }, START).since - START;
  expect(['2h', '2026-01-01', '2026-01-01 00:01', '2026-01-01T08:00:01+08:00'].map(since)).toEqual([
    -7_200_000, 0, 60_000, 1_000,
  ]);
  for (const text of ['', 'yesterday', '01/02/2026', '2026-02-30', '2026-13-01'])
    expect(() => since(text)).toThrow('--since is');
});
