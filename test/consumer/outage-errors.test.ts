import { expect, test } from 'vitest';
import { causeOf } from '../../lib/core/after-failure.ts';
import { DependencyError, PermanentError, RetryLater } from '../../lib/index.ts';
import { fail } from '../support/groups.ts';
import { START } from '../support/harness.ts';
import { refused, startJobs } from '../support/outages.ts';

const failing = (fields) => Object.assign(new Error('failed'), fields);
const raise = (error) => Promise.reject(error);

test.each([
  ['outage', new TypeError('fetch failed', { cause: new AggregateError([refused()]) })],
  ['outage', failing({ code: 'UND_ERR_HEADERS_TIMEOUT' })],
  ['outage', failing({ name: 'ThrottlingException' })],
  ['outage', failing({ name: 'TimeoutError', $metadata: { attempts: 3 } })],
  ['outage', failing({ response: { status: 503 } })],
  ['outage', failing({ $metadata: { httpStatusCode: 504 } })],
  ['outage', { statusCode: 429 }],
  ['dependency', new Error('booking failed', { cause: new DependencyError('down') })],
  ['plain', new Error('ECONNREFUSED')],
  ['plain', failing({ status: 500 })],
  ['plain', failing({ code: 'ENOENT' })],
  ['plain', new DOMException('too slow', 'TimeoutError')],
  ['plain', undefined],
  ['permanent', new PermanentError('gone for good', { cause: refused() })],
  ['asked', new RetryLater('1h', 'busy', { cause: refused() })],
])('the cause is %s for %o', (cause, error) => {
  expect(causeOf(error, false)).toBe(cause);
});

test('an outage error backs off up to ten minutes, and ends as a ticket that is not compensated', async () => {
  const runs = [];
  const jobs = await startJobs({ retry: { max: 0, outage: '90m' } }, (_, { now, attempt }) => {
    runs.push([now(), attempt]);
    throw refused();
  });
  await jobs.sendMany(1);
  await jobs.runUntilIdle();
  const gaps = runs.slice(1).map(([at], n) => (at - runs[n][0]) / 1_000);
  expect(gaps).toEqual([10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 600, 600, 600, 600]);
  expect(new Set(runs.map(([, attempt]) => attempt))).toEqual(new Set([1]));
  const [{ failure, compensation }] = await jobs.tickets();
  expect([failure.reason, compensation, await jobs.refunded()]).toEqual(['exhausted', undefined, []]);
  expect(failure.error.message).toMatch(/^Still failing after 1h 30m of free runs: connect failed/);
});

test('a pause does not count towards the end of free runs', async () => {
  const jobs = await startJobs({ retry: { outage: '10m' } }, () => jobs.minutes() < 24 * 60 + 5 && raise(refused()));
  await jobs.sendMany(1);
  await jobs.runFor('1m');
  await jobs.operations.pause('jobs');
  await jobs.runFor('1m');
  jobs.clock.advanceTo(START + 86_400_000);
  await jobs.operations.resume('jobs');
  await jobs.runUntilIdle();
  expect([await jobs.done(), await jobs.held()]).toEqual([['m0'], []]);
});

test('an item that stays throttled spends nothing, is counted, and ends as a ticket with its error', async () => {
  const jobs = await startJobs({ retry: { max: 0, outage: '5m' } }, undefined, {
    aws: (aws) => ({ ...aws, maxAttempts: 1 }),
  });
  jobs.faults.throttle({ action: 'TransactWriteItems', when: (input) => JSON.stringify(input).includes('done m0') });
  await jobs.sendMany(1);
  await jobs.runUntilIdle();
  const [{ failure, compensation }] = await jobs.tickets();
  expect([failure.error.message, compensation]).toEqual([expect.stringMatching(/Injected Throttling/), undefined]);
  expect(jobs.metrics).toContainEqual(expect.objectContaining({ Throttles: 1, StoreFailures: 1 }));
});

test.each([
  ['a burst', {}, 50],
  ['one message of an ordered group', { ordered: true }, 1],
])("a decoder's outage is an outage like any other, for %s", async (_, options, count) => {
  let calls = 0;
  function decode(body) {
    if (jobs.minutes() >= 20) return JSON.parse(Buffer.from(body).toString());
    calls++;
    throw new DependencyError('the schema registry is down');
  }
  const jobs = await startJobs({ ...options, decode, retry: { max: 0 } });
  await jobs.sendMany(count);
  await jobs.runUntilIdle();
  expect([(await jobs.done()).length, await jobs.tickets()]).toEqual([count, []]);
  expect(calls).toBeLessThanOrEqual(count + 20 * 10);
});

test('invocation middleware that cannot start spends no attempt, and its error reaches the ticket', async () => {
  const middleware = { invocation: [{ before: () => fail('no such parameter') }] };
  const jobs = await startJobs({ middleware, retry: { max: 0, outage: '5m' } });
  await jobs.sendMany(1);
  await jobs.runUntilIdle();
  const [{ failure, compensation }] = await jobs.tickets();
  expect(failure.error.message).toMatch(/invocation middleware failed: no such parameter/);
  expect([failure.attempts.every(({ free }) => free), compensation]).toEqual([true, undefined]);
});

test.each([false, true])('one DependencyError holds the others up for minutes (ordered: %s)', async (ordered) => {
  const jobs = await startJobs(
    { ordered, retry: { outage: '30m' } },
    ({ id }) => id === 'bad' && raise(new DependencyError('500')),
  );
  await jobs.send({ id: 'bad' });
  for (let n = 0; n < 8; n++) {
    await jobs.runFor(n === 0 ? '10s' : '1m');
    await jobs.send({ id: `m${n}` });
  }
  await jobs.runUntilIdle();
  expect(jobs.longestWait()).toBeLessThan(5);
  expect([(await jobs.done()).length, jobs.openings(), await jobs.refunded()]).toEqual([8, 1, []]);
  expect(await jobs.tickets()).toMatchObject([{ key: 'bad', failure: { reason: 'exhausted', compensable: false } }]);
});

test.each([
  ['at once', '0s'],
  ['one every 20 seconds', '20s'],
])('with no retries, messages that fail %s before the breaker opens are not given up', async (_, gap) => {
  const jobs = await startJobs({ retry: { max: 0 } }, () => jobs.minutes() < 10 && fail('no answer'));
  for (let n = 0; n < 21; n++) {
    await jobs.send({ id: `m${n}` });
    await jobs.runFor(gap);
  }
  await jobs.runUntilIdle();
  expect([(await jobs.done()).length, await jobs.tickets(), await jobs.refunded()]).toEqual([21, [], []]);
});

test('with no retries, a lone failure runs once and is given up a minute later', async () => {
  const jobs = await startJobs({ retry: { max: 0 } }, () => fail());
  await jobs.sendMany(1);
  await jobs.runUntilIdle();
  expect(await jobs.tickets()).toMatchObject([{ failure: { at: START + 60_000, attempts: [{ error: 'boom' }] } }]);
  expect(await jobs.refunded()).toEqual(['m0']);
});

test("a corrected message that comes during that minute is run, and not given up in the other's place", async () => {
  const jobs = await startJobs({ retry: { max: 0 } }, ({ typo }) => typo && fail());
  await jobs.send({ id: 'A', typo: true });
  await jobs.runFor('10s');
  await jobs.send({ id: 'A' });
  await jobs.runUntilIdle();
  const ranCorrected = jobs.events.some(({ outcome }) => outcome === 'handled');
  expect([ranCorrected, await jobs.done(), await jobs.refunded()]).toEqual([true, ['A'], []]);
});

test('a consumer that cannot reach DynamoDB counts each message that it sends back', async () => {
  const jobs = await startJobs();
  jobs.faults.fail({ service: 'dynamodb' }, { name: 'AccessDeniedException' });
  await jobs.sendMany(3);
  await jobs.settle();
  expect(jobs.metrics).toMatchObject([{ Group: 'jobs', StoreFailures: 3 }]);
});

test('a compensation that succeeds in a probe does not close the breaker', async () => {
  const jobs = await startJobs({ breaker: { minimum: 1 } }, ({ id }) =>
    raise(id === 'bad' ? new PermanentError('no') : new Error('no answer')),
  );
  await jobs.sendMany(1);
  await jobs.runFor('2m');
  await jobs.send({ id: 'bad' });
  await jobs.runFor('12m');
  expect([await jobs.refunded(), (await jobs.stores.groupStates.get('jobs')).breaker]).toEqual([
    ['bad'],
    expect.anything(),
  ]);
});

test("nor does a compensation's DependencyError open it, so the refunds follow soon after their service is back", async () => {
  const hasFailed = (key) => jobs.events.some((event) => event.key === key);
  const middleware = {
    message: [
      {
        before: ({ event }) =>
          hasFailed(event.key) && jobs.minutes() < 2 ? raise(new DependencyError('down')) : undefined,
      },
    ],
  };
  const jobs = await startJobs({ middleware }, () => raise(new PermanentError('no')));
  await jobs.sendMany(10);
  await jobs.runFor('5m');
  expect([(await jobs.refunded()).length, jobs.openings()]).toEqual([10, 0]);
});

test('a replay that meets an outage reopens its ticket at once', async () => {
  const jobs = await startJobs({ retry: { outage: '1m' } }, () => raise(refused()));
  await jobs.sendMany(1);
  await jobs.runUntilIdle();
  const { id } = await jobs.operations.createReplay({ selection: { filter: { group: 'jobs' } } });
  await jobs.operations.runReplay(id, { waitSeconds: 0 });
  await jobs.settle();
  expect(await jobs.held()).toMatchObject([
    { status: 'open', failure: { error: { message: expect.stringMatching(/^connect failed/) } } },
  ]);
  expect(await jobs.refunded()).toEqual([]);
});
