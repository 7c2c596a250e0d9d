import { setImmediate as nextTurn } from 'node:timers/promises';
import * as z from 'zod';
import { MINUTE_MS } from '../../lib/core/duration.ts';
import { consumer } from '../../lib/lambda/consumer/definition.ts';
import { createOperations } from '../../lib/operations/operations.ts';
import { START, startHarness } from './harness.ts';

export const refused = () => Object.assign(new Error('connect failed'), { code: 'ECONNREFUSED' });

const leave = ({ tx, tables }, orderId, entry) =>
  tx.update({
    TableName: tables.orders,
    Key: { orderId },
    UpdateExpression: 'SET entries = list_append(if_not_exists(entries, :none), :entry)',
    ExpressionAttributeValues: { ':none': [], ':entry': [entry] },
  });

/** Leaves a row for the job. */
export const finish = (job, context) => leave(context, `done ${job.line ?? job.id}`, job.id);

/** A group `jobs` that runs `handle`, and then finishes the job. */
export function startJobs(options = {}, handle = (_job, _context) => {}, harnessOptions = {}) {
  async function handleAndFinish(job, context) {
    await handle(job, context);
    finish(job, context);
  }
  return startJobsWith(options, { handle: handleAndFinish }, harnessOptions);
}

/** A group `jobs` with this handler. A compensation leaves a row. */
export async function startJobsWith(options, handler, harnessOptions) {
  const group = consumer({ group: 'jobs', topic: 'JOBS', uses: { orders: 'write' }, ...options }).on(
    'JOB',
    z.looseObject({ id: z.string() }),
    { key: ({ id }) => id, ...handler, compensate: ({ id }, context) => leave(context, `refunded ${id}`, id) },
  );
  const harness = await startHarness([group], harnessOptions);
  const { clock, embedded, events, topology } = harness;
  const entries = async (kind) =>
    (await harness.tables()).orders.filter(({ orderId }) => orderId.startsWith(kind)).flatMap((row) => row.entries);
  const send = (job, more = {}) => harness.send('JOB', job, { messageGroup: job.line ?? job.id, ...more });

  return {
    ...harness,
    send,
    operations: createOperations(harness.stage),
    async sendMany(count, make = (_n) => ({})) {
      for (let n = 0; n < count; n++) await send({ id: `m${n}`, ...make(n) });
    },
    done: () => entries('done'),
    refunded: () => entries('refunded'),
    crash: () => embedded.lambda.crash('test-dev-group-jobs'),
    minutes: () => (clock.now() - START) / MINUTE_MS,
    openings: () => harness.logs().filter(({ message }) => message === 'Breaker open').length,
    /** In minutes, from the bridge to the run that succeeded. */
    longestWait: () =>
      Math.max(
        ...events
          .filter(({ outcome }) => outcome === 'handled')
          .map(({ run, envelope }) => run.at - envelope.bridgedAt),
      ) / MINUTE_MS,
    /** For handlers that sleep on the clock: it moves by a second whenever all else is still. */
    async tickUntilEmpty(mostMinutes) {
      const stopped = new AbortController();
      const running = embedded.lambda.run(stopped.signal);
      const isEmpty = () => Object.values(embedded.depth(topology.groups[0].queue.name)).every((count) => count === 0);
      for (let second = 0; second < mostMinutes * 60 && !isEmpty(); second++) {
        for (let still = 0; still < 5; ) {
          const calls = harness.calls();
          await nextTurn();
          await nextTurn();
          still = calls === harness.calls() ? still + 1 : 0;
        }
        clock.advanceTo(clock.now() + 1_000);
      }
      stopped.abort();
      if (isEmpty()) await running;
    },
  };
}
