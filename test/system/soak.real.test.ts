import { readFileSync } from 'node:fs';
import { test } from 'vitest';
import { PROTOCOLS } from './real-stage.ts';
import { startRounds } from './rounds.ts';

/** For each protocol. `npm run soak:real` sets the total. Without it, there is one short round for each kind of kill. */
const MINUTES = Number(process.env.SOAK_MINUTES ?? 0) / PROTOCOLS.length;
const ENOUGH_MESSAGES = 500_000;
const KEYS_A_ROUND = MINUTES > 0 ? 100 : 10;
/** Over the classic protocol, a bridge keeps its queues until its run ends. Short runs make the two take turns. */
const RUN_SECONDS = { gRPC: undefined, classic: 3 };

const megabytesOf = ({ pid }) =>
  Math.round(Number(readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmRSS:\s*(\d+)/)[1]) / 1_024);

test.for(PROTOCOLS)(
  '%s: nothing is lost, doubled or out of order while brokers, bridges and consumers are killed',
  { timeout: (MINUTES + 15) * 60_000 },
  async (protocol) => {
    const { stage, send, progress, expectEachOnceAndInOrder } = await startRounds(protocol);
    const { broker, topology } = stage;
    const starters = [
      () => stage.startBridge({ runSeconds: RUN_SECONDS[protocol] }),
      ...topology.groups.map((group) => () => stage.startConsumer(group)),
    ];
    // One of each lives through the whole run, to show its memory.
    const survivors = await Promise.all(starters.map((start) => start()));
    const victims = await Promise.all(starters.map((start) => start()));
    const restartMaster = async () => {
      await broker.command('stop broker-a');
      await broker.command('start broker-a');
    };
    const kills = [
      ...starters.map((start, at) => async () => {
        await victims[at].kill();
        victims[at] = await start();
      }),
      ...(protocol === 'classic' ? [restartMaster] : []),
      broker.restart,
    ];

    const start = Date.now();
    const seconds = () => Math.round((Date.now() - start) / 1_000);
    let [rounds, sent] = [0, 0];
    while (rounds < kills.length || (sent < ENOUGH_MESSAGES && seconds() < MINUTES * 60)) {
      const round = await send(KEYS_A_ROUND);
      sent += round.messages;
      await kills[rounds++ % kills.length]();
      // The next round is sent while this one is under way, so that each kill meets traffic.
      await stage.watch(
        () => progress(round.keys.slice(-20)),
        (done) => done >= 0.4,
      );
      console.log(
        `${seconds()} s: ${sent} sent, ${rounds} kills, bridge and consumers at ${survivors.map(megabytesOf)} MB`,
      );
    }

    const effects = await expectEachOnceAndInOrder();
    console.log(`${protocol}: ${sent} messages had ${effects} effects in ${seconds()} s`);
  },
);
