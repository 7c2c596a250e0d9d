import { expect, test } from 'vitest';
import { DependencyError, RetryLater } from '../../lib/index.ts';
import { runUntilIdle } from '../../lib/local/pipeline-run.ts';
import { fail } from '../support/groups.ts';
import { refused, startJobs } from '../support/outages.ts';

const SIX_HOURS = 360;

test.each([
  ['a burst', {}, 60, () => ({}), refused()],
  ['a quiet group', {}, 10, () => ({}), refused()],
  ['eight order keys', { ordered: true }, 60, (n) => ({ line: `k${n % 8}` }), refused()],
  ['one tenant of three', {}, 60, (n) => ({ spared: n % 3 > 0 }), refused()],
  ['a burst, with a plain error', {}, 60, () => ({}), new Error('no answer')],
])('six hours of refused connections make no ticket in %s', async (_, options, count, make, error) => {
  const jobs = await startJobs(options, ({ spared }) => !spared && jobs.minutes() < SIX_HOURS && Promise.reject(error));
  await jobs.sendMany(count, make);
  await jobs.runUntilIdle();
  expect([(await jobs.done()).length, await jobs.refunded()]).toEqual([count, []]);
  expect((await jobs.held()).filter(({ failure }) => failure)).toEqual([]);
  expect(jobs.minutes()).toBeLessThan(SIX_HOURS + 30);
});

test('nor do they when every second message of a steady trickle needs the dependency', async () => {
  const jobs = await startJobs({}, ({ spared }) => !spared && jobs.minutes() < SIX_HOURS && Promise.reject(refused()));
  for (let n = 0; n < 60; n++) {
    await jobs.send({ id: `m${n}`, spared: n % 2 === 1 });
    await jobs.runFor('5m');
  }
  await jobs.runUntilIdle();
  expect([(await jobs.done()).length, await jobs.held()]).toEqual([60, []]);
});

test('six hours of crashes open the breaker, and make no ticket', async () => {
  const jobs = await startJobs({}, () => jobs.minutes() < SIX_HOURS && jobs.crash());
  for (let n = 0; n < 25; n++) {
    await jobs.send({ id: `m${n}` });
    await jobs.runFor('10s');
  }
  await jobs.runUntilIdle();
  expect([(await jobs.done()).length, await jobs.held(), jobs.openings()]).toEqual([25, [], 1]);
});

const poison = ({ bad }) => bad && fail('no tax code');

test.each([false, true])(
  'healthy messages behind 1,000 poison ones wait under 15 minutes (ordered: %s)',
  async (ordered) => {
    const jobs = await startJobs({ ordered }, poison);
    await jobs.sendMany(25, () => ({ bad: true }));
    await jobs.runFor('1m');
    await jobs.sendMany(1_020, (n) => ({ id: `p${n}`, bad: n < 1_000 }));
    while ((await jobs.done()).length < 20 && jobs.minutes() < 16) await jobs.runFor('1m');
    expect(await jobs.done()).toHaveLength(20);
    expect(jobs.longestWait()).toBeLessThan(15);
  },
);

test('so do those that are mixed in among them', async () => {
  const jobs = await startJobs({}, poison);
  await jobs.sendMany(2_000, (n) => ({ bad: n % 2 === 0 }));
  while ((await jobs.done()).length < 1_000 && jobs.minutes() < 15) await jobs.runFor('1m');
  expect(await jobs.done()).toHaveLength(1_000);
  expect(jobs.longestWait()).toBeLessThan(15);
});

test("one tenant's poison in steady traffic holds the others up for minutes at most", async () => {
  const jobs = await startJobs({}, poison);
  for (let n = 0; n < 200; n++) {
    await jobs.send({ id: `m${n}`, bad: n % 2 === 0 });
    await jobs.runFor('4s');
  }
  await jobs.runFor('5m');
  expect(await jobs.done()).toHaveLength(100);
  expect(jobs.longestWait()).toBeLessThan(5);
});

test('a dead dependency gets ten calls a minute at most, whatever the backlog', async () => {
  const calls = [];
  const jobs = await startJobs({}, () => {
    calls.push(jobs.minutes());
    throw refused();
  });
  await jobs.sendMany(1_000);
  await jobs.runFor('20m');
  const inMinute = (minute) => calls.filter((at) => Math.floor(at) === minute).length;
  expect(Math.max(...Array.from({ length: 19 }, (_, n) => inMinute(n + 1)))).toBe(10);
});

test('a lone DependencyError keeps the breaker open for a day, and is a ticket three days later', async () => {
  const jobs = await startJobs({}, () => Promise.reject(new DependencyError('500 for this one')));
  await jobs.sendMany(1);
  await jobs.runUntilIdle();
  expect([Math.round(jobs.minutes() / 60), jobs.openings(), await jobs.refunded()]).toEqual([96, 1, []]);
  expect(await jobs.tickets()).toMatchObject([{ failure: { reason: 'exhausted' } }]);
});

test('one crash in a batch of 1,000 slow messages makes no ticket, in calls that grow with the batch', async () => {
  let crashed = false;
  const jobs = await startJobs({ batchSize: 1_000, batchWindow: '1s' }, async () => {
    await jobs.embedded.clock.sleep(2_000);
    if (crashed) return;
    crashed = true;
    await jobs.crash();
  });
  await jobs.sendMany(1_000);
  await jobs.tickUntilEmpty(10);
  expect([(await jobs.done()).length, await jobs.held()]).toEqual([1_000, []]);
  expect(jobs.calls()).toBeLessThan(12_000);
});

test('seventy messages of one order key that each wait six hours outlast SQS, in order', async () => {
  const jobs = await startJobs(
    { ordered: true },
    (_, { attempt }) => attempt === 1 && Promise.reject(new RetryLater('6h')),
  );
  await jobs.sendMany(70, () => ({ line: 'k' }));
  await runUntilIdle(jobs.pipeline, jobs.clock, 30 * 86_400_000);
  expect(await jobs.done()).toEqual(Array.from({ length: 70 }, (_, n) => `m${n}`));
});
