import { expect, test } from 'vitest';
import { DAY_MS } from '../../lib/core/duration.ts';
import { parked } from '../../lib/core/held.ts';
import { PermanentError, RetryLater } from '../../lib/index.ts';
import { readState } from '../../lib/local/pipeline-contents.ts';
import { runUntilIdle } from '../../lib/local/pipeline-run.ts';
import { createStores } from '../../lib/store/stores.ts';
import { START } from '../support/harness.ts';
import { startJobs } from '../support/outages.ts';

const ids = (count) => Array.from({ length: count }, (_, n) => `m${n}`);

/** A group whose handler refuses the IDs in `broken`. */
async function startBroken(broken, options = {}) {
  const jobs = await startJobs({ ordered: true, ...options }, ({ id }) => {
    if (broken.includes(id)) throw new PermanentError('a bug');
  });
  async function mend(id) {
    broken.splice(broken.indexOf(id), 1);
    const replay = await jobs.operations.createReplay({ selection: { filter: { group: 'jobs' } }, confirmed: true });
    await jobs.operations.runReplay(replay.id, { waitSeconds: 0 });
    await jobs.runUntilIdle();
  }
  return { ...jobs, mend };
}

test('a message whose handler keeps asking for later outlasts SQS, and has all its attempts', async () => {
  const jobs = await startJobs({ retry: { max: 40 } }, (_, { attempt }) => {
    if (attempt <= 40) throw new RetryLater('11h');
  });
  await jobs.send({ id: 'A', padding: 'x'.repeat(200_000) });
  for (let run = 0; run < 50; run++) {
    await jobs.runFor('1m');
    jobs.clock.advanceTo(jobs.clock.now() + 11 * 3_600_000);
  }
  expect(await jobs.done()).toEqual(['A']);
  expect(await jobs.held()).toMatchObject([
    { status: 'released', envelope: { body: { s3: expect.stringMatching(/^held\//) } } },
  ]);
});

test.each([false, true])('a pause of six weeks loses and repeats nothing (ordered: %s)', async (ordered) => {
  const jobs = await startJobs({ ordered });
  await jobs.send({ id: 'm0', line: 'k' });
  await jobs.runFor('1m');
  await jobs.operations.pause('jobs');
  await jobs.runFor('2m');
  await jobs.sendMany(5, () => ({ line: 'k' }));
  for (let day = 1; day <= 42; day++) {
    jobs.clock.advanceTo(jobs.clock.now() + DAY_MS);
    await jobs.runFor('1m');
    if (day === 9) expect(await jobs.held()).toEqual([]);
  }
  expect(await jobs.done()).toEqual(['m0']);
  await jobs.operations.resume('jobs');
  await jobs.runUntilIdle();
  const done = await jobs.done();
  expect(ordered ? done : done.toSorted()).toEqual(ids(5));
});

test('a wait that is longer than SQS can hide a message spends one attempt', async () => {
  const jobs = await startJobs(
    { retry: { max: 1 } },
    (_, { attempt }) => attempt === 1 && Promise.reject(new RetryLater('20d')),
  );
  await jobs.sendMany(1);
  await runUntilIdle(jobs.pipeline, jobs.clock, 21 * DAY_MS);
  expect([await jobs.done(), Math.floor(jobs.longestWait() / 60)]).toEqual([['m0'], 20 * 24]);
});

async function pauseFor(jobs, days, meanwhile = async () => {}) {
  await jobs.operations.pause('jobs');
  await jobs.runFor('2m');
  await meanwhile();
  for (let day = 0; day < days; day++) {
    jobs.clock.advanceTo(jobs.clock.now() + DAY_MS);
    await jobs.runFor('1m');
  }
  await jobs.operations.resume('jobs');
}

test('a group that is days behind when it is paused parks its messages that much sooner', async () => {
  const jobs = await startJobs();
  await jobs.sendMany(3);
  jobs.clock.advanceTo(START + 5 * DAY_MS);
  await pauseFor(jobs, 11);
  await jobs.runUntilIdle();
  expect((await jobs.done()).toSorted()).toEqual(ids(3));
});

test('a message that is delivered again after its commit, and parked, is not run when its marker has gone', async () => {
  const jobs = await startJobs();
  const { envelope } = await jobs.send({ id: 'A' });
  await jobs.settle();
  await pauseFor(jobs, 11, () => jobs.stores.queues(jobs.topology.groups[0]).enqueue(envelope));
  expect(await jobs.held()).toMatchObject([{ status: 'released' }]);
});

test.each([
  [29, ['A']],
  [31, ['A', 'A']],
])('a copy that arrives on day %i of 30 is judged by that day, however long it then waits', async (day, done) => {
  const jobs = await startJobs();
  await jobs.send({ id: 'A' });
  await jobs.settle();
  const [{ expiresAt }] = await jobs.markers();
  expect(expiresAt * 1_000).toBe(START + 44 * DAY_MS);
  jobs.clock.advanceTo(START + day * DAY_MS);
  await pauseFor(jobs, 6, () => jobs.send({ id: 'A' }));
  await jobs.runUntilIdle();
  expect(await jobs.done()).toEqual(done);
});

test('a parked message that waits has one nudge in the queue, and not more each hour', async () => {
  const jobs = await startJobs({}, () => Promise.reject(new RetryLater('11h')));
  await jobs.sendMany(1);
  jobs.clock.advanceTo(START + 2 * DAY_MS);
  await jobs.runFor('10m');
  expect(await jobs.held()).toMatchObject([{ status: 'parked' }]);
  expect(jobs.embedded.depth(jobs.topology.groups[0].queue.name)).toEqual({ visible: 0, hidden: 1 });
});

test('a copy in a line of the first release, which gave the sweep no task for it, is found too', async () => {
  const jobs = await startBroken(['B']);
  for (const id of 'ABAC') await jobs.send({ id, line: 'k' });
  await jobs.settle();
  const { table } = jobs.stores;
  for (const { lineChecked, ...item } of (await readState(jobs.stage)).items) {
    if (item.sk === 'gate') await table.write([table.put(item)]);
    if (item.held?.status === 'parked') await table.write([table.put({ ...item, duePk: undefined, dueAt: undefined })]);
  }
  await jobs.runUntilIdle();
  expect((await jobs.held()).map(({ status }) => status).sort()).toEqual(['open', 'parked', 'released']);
});

test('a short run between two pauses does not start the count of days anew', async () => {
  const jobs = await startJobs();
  await pauseFor(jobs, 9, () => jobs.sendMany(1));
  await pauseFor(jobs, 9);
  await jobs.runUntilIdle();
  expect(await jobs.done()).toEqual(['m0']);
});

test('a backlog that is about to expire is parked first, and then handled in order', async () => {
  const jobs = await startJobs({ ordered: true });
  await jobs.sendMany(3, () => ({ line: 'k' }));
  jobs.clock.advanceTo(START + 13 * DAY_MS);
  await jobs.runFor('1m');
  expect(await jobs.held()).toHaveLength(3);
  await jobs.runUntilIdle();
  expect(await jobs.done()).toEqual(ids(3));
});

test.each([
  ['was done before the copy was parked', 'ABAC', ['B']],
  ['is done while the copy stays parked', 'ABCB', ['A', 'C']],
])('a parked copy outlasts the marker of a key that %s', async (_, sent, broken) => {
  const jobs = await startBroken([...broken]);
  for (const id of sent) await jobs.send({ id, line: 'k' });
  await jobs.runUntilIdle();
  for (const id of broken) {
    jobs.clock.advanceTo(jobs.clock.now() + 31 * DAY_MS);
    await jobs.mend(id);
  }
  expect((await jobs.done()).join('')).toBe('ABC');
  expect((await jobs.markers()).filter(({ expiresAt }) => !expiresAt)).toEqual([]);
});

test.each([
  ['between two that are parked', [0, 100, 50, 200]],
  ['just after the one that fails', [100, 50, 60, 200]],
])("a line keeps the queue's order when the broker's clock steps back %s", async (_, times) => {
  const jobs = await startBroken(['A']);
  for (const [at, id] of [...'ABCD'].entries()) await jobs.send({ id, line: 'k' }, { storedAt: START + times[at] });
  await jobs.runUntilIdle();
  await jobs.mend('A');
  expect((await jobs.done()).join('')).toBe('ABCD');
});

test.each(['GetItem', 'TransactWriteItems'])("and when a message joins during another one's %s", async (action) => {
  const jobs = await startJobs({ ordered: true });
  const first = (await jobs.send({ id: 'A', line: 'k' }, { storedAt: START + 100 })).envelope;
  const second = (await jobs.send({ id: 'B', line: 'k' }, { storedAt: START })).envelope;
  const join = ({ held }, envelope) =>
    held.create('jobs', envelope, (record) => parked(record, { inLine: true }, START));
  const touchesGate = (input) => JSON.stringify(input).includes('"gate"');
  jobs.faults.waitBefore({ action, when: touchesGate, times: 1 }, () => join(jobs.stores, second));
  await join(createStores(jobs.platformFor('test-dev-drain')), first);
  expect(await jobs.stores.held.line('jobs', 'k', 2)).toEqual([first.id, second.id]);
});

test.each([
  ['JSON', {}, {}],
  ['a custom decoder', { decode: (body) => JSON.parse(Buffer.from(body).toString()) }, {}],
  ['a body in S3', {}, { padding: 'x'.repeat(200_000) }],
])('a gate that a stale delivery died with frees itself, with %s', async (_, options, more) => {
  const jobs = await startJobs({ ordered: true, ...options });
  const { lambda } = jobs.embedded;
  const deliveries = [];
  lambda.wrapDeliveries((delivery, proceed) => {
    deliveries.push(delivery);
    return proceed();
  });
  await jobs.send({ id: 'A', line: 'k', ...more });
  await jobs.settle();
  jobs.faults.waitAfter({ action: 'PutItem', when: ({ Item }) => Item.sk.S === 'gate', times: 1 }, jobs.crash);
  await expect(lambda.invoke(deliveries[0].functionName, deliveries[0].event)).rejects.toThrow('exited');
  await jobs.send({ id: 'B', line: 'k' });
  await jobs.runFor('3m');
  expect(await jobs.done()).toEqual(['A', 'B']);
});

test('a message that SQS redrove before it ever took its gate is not overtaken while the drain is slow', async () => {
  const jobs = await startJobs({ ordered: true, batchSize: 1, timeout: '5s', retry: { max: 0 } });
  const { embedded, topology } = jobs;
  const redriven = () => Object.values(embedded.depth(topology.groups[0].deadLetterQueue.name)).some(Boolean);
  let drainWorks = false;
  embedded.lambda.wrapDeliveries(({ functionName }, proceed) => {
    const works = functionName.endsWith('drain') ? drainWorks : drainWorks || redriven();
    return works ? proceed() : Promise.reject(new Error('throttled'));
  });
  await jobs.sendMany(2, () => ({ line: 'k' }));
  await jobs.runFor('3m');
  expect([redriven(), await jobs.done()]).toEqual([true, []]);
  drainWorks = true;
  await jobs.runUntilIdle();
  expect(await jobs.done()).toEqual(ids(2));
});
