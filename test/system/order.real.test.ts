import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { digest } from '../../lib/core/digest.ts';
import { runPumps } from '../../lib/lambda/bridge/run-pumps.ts';
import { openSender } from '../../lib/rocketmq/sender.ts';
import { DENIED, SEND } from '../bridge/rig.ts';
import { withFaults } from '../support/faults.ts';
import { CLUSTERS, connectionOf, PROTOCOLS, startRealStage, sum } from './real-stage.ts';

const KEYS = [...Array(Number(process.env.SYSTEM_KEYS ?? 100)).keys()];
const STEPS = [...Array(25).keys()];
const RUN_MS = 1_500;

const bodyOf = (key, step) => JSON.stringify({ key, step });
const drawn = (...seed) => Number.parseInt(digest(...seed).slice(0, 6), 16);

test.for(PROTOCOLS)(
  `%s: ${KEYS.length} keys of ${STEPS.length} messages arrive in order from both kinds of producer, with two bridges and failures`,
  {
    timeout: 600_000 + KEYS.length * 5_000,
  },
  async (protocol) => {
    const stage = await startRealStage(['test/system/consumers/grouped.ts', 'test/system/consumers/selected.ts'], {
      ...CLUSTERS[protocol],
      topics: { GROUPED: { type: 'FIFO', queues: 8 }, SELECTED: { queues: 16 } },
      groups: { grouped: { ordered: true }, selected: { ordered: true } },
    });
    const { broker, topology, resources } = stage;

    let calls = 0;
    const faults = withFaults(stage.sqs);
    const injected = [
      // Several in a row, so that pumps give up and the broker delivers again.
      faults.fail({ ...SEND, when: () => ++calls % 300 >= 260 }, DENIED),
      faults.loseResponse({ ...SEND, when: () => calls % 41 === 0 }),
      faults.rejectEntries(SEND, (entry) => drawn(calls, entry.Id) % 30 === 0),
    ];
    const abort = new AbortController();
    const logs = [[], []];
    const bridges = logs.map(async (lines) => {
      const platform = {
        clock: systemClock,
        aws: faults.aws,
        resources,
        write: (line) => lines.push(JSON.parse(line)),
      };
      // A classic run keeps its queues until it ends, so only short runs make the two bridges take turns.
      while (!abort.signal.aborted) {
        const finish = protocol === 'classic' ? AbortSignal.timeout(RUN_MS) : undefined;
        await runPumps(topology, platform, abort.signal, { finish });
        await sleep(RUN_MS / 2);
      }
    });
    const stopBridges = async () => {
      abort.abort();
      await Promise.all(bridges);
    };
    onTestFinished(stopBridges, 60_000);
    await Promise.all(topology.groups.map((group) => stage.startConsumer(group)));
    stage.startSweep();

    async function sendWithMessageGroups() {
      const sender = await openSender(connectionOf(broker), 'GROUPED');
      for (let first = 0; first < KEYS.length; first += 20) {
        const sendKey = async (key) => {
          for (const step of STEPS)
            await sender.send({ tag: 'STEP', messageGroup: `${key}`, body: Buffer.from(bodyOf(key, step)) });
        };
        await Promise.all(KEYS.slice(first, first + 20).map(sendKey));
      }
      await sender.close();
    }
    const selected = STEPS.flatMap((step) =>
      KEYS.map((key) => ({ tag: 'STEP', shard: `${key}`, body: bodyOf(key, step) })),
    );
    await Promise.all([sendWithMessageGroups(), broker.produce('SELECTED', selected, { mode: 'selector' })]);

    const handled = async () => sum((await stage.tables()).orders.map(({ steps }) => steps.length));
    await stage.watch(handled, (count) => count >= 2 * KEYS.length * STEPS.length);
    await stopBridges();
    await stage.watch(stage.queued, (queued) => queued === 0);

    const rows = (await stage.tables()).orders;
    expect(rows.map(({ steps }) => steps)).toEqual(Array(2 * KEYS.length).fill(STEPS));
    expect(await stage.deadLetters()).toBe(0);
    // The run was as rough as it claims.
    expect(sum(rows.map(({ retried }) => retried))).toBeGreaterThan(0);
    expect(injected.map((fault) => fault.hits() > 0)).toEqual([true, true, true]);
    expect(logs.map((lines) => lines.some(({ Bridged }) => Bridged > 0))).toEqual([true, true]);
    expect(logs.flat().map(({ message }) => message)).toContain('The bridge cannot send to SQS');
  },
);
