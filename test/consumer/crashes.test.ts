import { expect, test } from 'vitest';
import { startJobs } from '../support/outages.ts';

test.each([false, true])('a crash in the decoder is traced to its message (ordered: %s)', async (ordered) => {
  function decode(body) {
    const job = JSON.parse(Buffer.from(body).toString());
    return job.id === 'm0' ? jobs.crash() : job;
  }
  const jobs = await startJobs({ ordered, decode });
  await jobs.sendMany(10);
  await jobs.runFor('10m');
  expect(await jobs.done()).toHaveLength(9);

  await jobs.runUntilIdle();
  const [ticket, ...others] = await jobs.held();
  expect(ticket).toMatchObject({ status: 'open', failure: { reason: 'exhausted', error: { name: 'Crash' } } });
  expect([ticket.envelope.body.text, others, await jobs.refunded()]).toEqual(['{"id":"m0"}', [], []]);
  await jobs.operations.discard({ tickets: [{ group: 'jobs', id: ticket.id }] });
  expect(await jobs.tickets()).toEqual([]);
});

test('a message that crashes alone runs 17 times, no sooner than its levels', async () => {
  const runs = [];
  const jobs = await startJobs({}, (_, { now, attempt }) => {
    runs[attempt - 1] = now();
    return jobs.crash();
  });
  await jobs.sendMany(1);
  await jobs.runUntilIdle();
  const early = jobs.topology.groups[0].retryDelays.filter((delay, n) => runs[n + 1] - runs[n] < delay * 1_000);
  expect([runs.length, early, await jobs.refunded()]).toEqual([17, [], ['m0']]);
});

test('the suspects of a large batch are halved until the one that crashes runs alone', async () => {
  const options = { batchSize: 100, batchWindow: '1s', retry: { max: 0 } };
  const jobs = await startJobs(options, ({ id }) => id === 'm37' && jobs.crash());
  await jobs.sendMany(100);
  await jobs.runUntilIdle();
  expect([(await jobs.done()).length, (await jobs.tickets()).map(({ key }) => key)]).toEqual([99, ['m37']]);
  expect(jobs.logs().filter(({ message }) => message === 'A function failed').length).toBeLessThanOrEqual(7);
});

const sleeping = (jobs, seconds, { signal }) =>
  jobs.embedded.clock.sleep(seconds * 1_000, signal).then(() => signal.throwIfAborted());

test('a handler that starts late is not charged for the timeout of its batch', async () => {
  const options = { ordered: true, retry: { max: 0 }, breaker: false };
  const jobs = await startJobs(options, ({ seconds }, context) => sleeping(jobs, seconds, context));
  await jobs.sendMany(4, (n) => ({ line: 'k', seconds: n % 2 ? 20 : 10 }));
  await jobs.tickUntilEmpty(10);
  expect([await jobs.done(), await jobs.held()]).toEqual([['m0', 'm1', 'm2', 'm3'], []]);
  expect(jobs.events.filter(({ run }) => run?.error?.name === 'TimeoutError')).not.toEqual([]);
});

test('one that has had its full time is', async () => {
  const jobs = await startJobs({ retry: { max: 0 }, breaker: false }, (_, context) => sleeping(jobs, 40, context));
  await jobs.sendMany(1);
  await jobs.tickUntilEmpty(2);
  await jobs.runUntilIdle();
  expect(await jobs.tickets()).toMatchObject([{ failure: { reason: 'exhausted', error: { name: 'TimeoutError' } } }]);
});

test('so is one whose own decoder took a part of that time', async () => {
  const decode = (body) => jobs.embedded.clock.sleep(2_000).then(() => JSON.parse(Buffer.from(body).toString()));
  const jobs = await startJobs({ decode, retry: { max: 0 }, breaker: false }, (_, context) =>
    sleeping(jobs, 40, context),
  );
  await jobs.sendMany(1);
  await jobs.tickUntilEmpty(2);
  expect(jobs.events[0]).toMatchObject({ outcome: 'dead-letter' });
});

test('with no retries, slow failures wait for the breaker too', async () => {
  const jobs = await startJobs({ retry: { max: 0 }, timeout: '2m' }, async ({ seconds }, context) => {
    await sleeping(jobs, seconds, context);
    throw new Error('no answer');
  });
  await jobs.sendMany(30, (n) => ({ seconds: 70 + (n % 10) }));
  await jobs.tickUntilEmpty(4);
  expect([jobs.openings(), jobs.events.filter(({ outcome }) => outcome === 'dead-letter')]).toEqual([1, []]);
});

test.each(['30s', '2m'])('and so do crashes, with a timeout of %s', async (timeout) => {
  const jobs = await startJobs({ retry: { max: 0 }, timeout, breaker: { minimum: 12 } }, () => jobs.crash());
  await jobs.sendMany(13);
  while (jobs.openings() === 0 && jobs.minutes() < 120) await jobs.runFor('5m');
  expect([jobs.openings(), await jobs.held()]).toEqual([1, []]);
});
