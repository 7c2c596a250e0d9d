import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { systemClock } from '../../lib/core/clock.ts';
import { createRelayHandler } from '../../lib/lambda/relay/handler.ts';
import { intercept } from '../../lib/local/aws/intercept.ts';
import type { Benchmark, Comparison } from './benchmark.ts';

const BACKLOG = 50_000;
const FEW = 500;
const OTHER_ITEMS = 50_000;
const SAMPLE_EVERY = 1_000;

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

const benchmark: Benchmark = async () => {
  const server = fork(new URL('relay-server.ts', import.meta.url), {
    execArgv: ['--import', 'tsx', '--max-old-space-size=2048'],
  });
  const ended = once(server, 'exit');
  const answer = async () => (await Promise.race([once(server, 'message'), ended]))[0];
  const add = (items: { rows?: number; markers?: number }): Promise<number> => server.send(items) && answer();
  try {
    const { topology, resources, aws } = await answer();
    const totals = { sent: 0, read: 0 };
    let samples: { at: number; heap: number }[] = [];
    const counted = intercept(aws, async ({ action }, proceed) => {
      const reply = await proceed();
      if (action === 'GetItem') totals.read++;
      if (action === 'Query') totals.read += JSON.parse(reply.body.toString()).ScannedCount;
      return reply;
    });
    function write(line: string): void {
      assert.ok(!/"level":"(WARN|ERROR)"/.test(line), line);
      if (!line.includes('"Published"') || ++totals.sent % SAMPLE_EVERY !== 0) return;
      collectGarbage();
      samples.push({ at: performance.now(), heap: process.memoryUsage().heapUsed / 2 ** 20 });
    }
    const platform = {
      clock: systemClock,
      aws: counted,
      resources,
      write,
      readSecret: async () => '',
      exit: process.exit,
    };
    const runScheduled = createRelayHandler(topology, platform);

    /** Returns the items that the scheduled runs read. The broker must end up with each message once. */
    async function sendAll(rows: number): Promise<number> {
      const before = await add({ rows });
      Object.assign(totals, { sent: 0, read: 0 });
      samples = [];
      while (totals.sent < rows) {
        const { sent } = totals;
        await runScheduled({});
        assert.ok(totals.sent > sent, 'A scheduled run sent nothing.');
      }
      assert.equal(await add({}), before + rows);
      return totals.read;
    }

    const inEmptyTable = await sendAll(FEW);
    await sendAll(2 * SAMPLE_EVERY);
    const smallHeap = Math.max(...samples.map(({ heap }) => heap));
    const inBacklog = await sendAll(BACKLOG);
    const largeHeap = Math.max(...samples.map(({ heap }) => heap));
    const rates = samples.slice(1).map(({ at }, index) => (SAMPLE_EVERY * 1_000) / (at - samples[index].at));
    await add({ markers: OTHER_ITEMS });
    const inFullTable = await sendAll(FEW);

    return [
      {
        work: 'Relay: the last 10,000 rows of a backlog of 50,000',
        unit: 'rows/s',
        measured: median(rates.slice(-10)),
        against: { name: 'the first 10,000', measured: median(rates.slice(0, 10)) },
        target: { atLeast: 0.7 },
        note: 'Scheduled runs back to back, on the embedded DynamoDB and broker.',
      },
      {
        work: 'Relay: a backlog of 50,000 rows',
        unit: 'MiB of live heap',
        measured: largeHeap,
        against: { name: '2,000 rows', measured: smallHeap },
        target: { atMost: 1.25 },
      },
      {
        work: 'Scheduled run: a backlog of 50,000 rows',
        unit: 'items read a row',
        measured: inBacklog / BACKLOG,
        against: { name: '500 rows', measured: inEmptyTable / FEW },
        target: { atMost: 1.25 },
      },
      {
        work: 'Scheduled run: 500 rows among 50,000 other items, after 52,500 were sent',
        unit: 'items read',
        measured: inFullTable,
        against: { name: 'in a new table', measured: inEmptyTable },
        target: { atMost: 1.05 },
      },
    ] satisfies Comparison[];
  } finally {
    server.kill();
  }
};

export default benchmark;
