import type { Work } from '../evidence.ts';
import { between, chance, oneOf } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { QUICK } from '../shop.ts';
import { MINUTE } from '../time.ts';
import { anyFate } from './everyday.ts';
import { OUTAGE_ERRORS } from './outages.ts';

export const anyStyle = () => oneOf(['throws', 'fails'] as const);
const anyMode = () => oneOf(['claim', 'claim', 'commit']);

/** A `handleBatch` meets bugs, poison, copies and conditions that fail, while operators replay too early. */
export const batches: Scenario = ({ group, toil }) => {
  const ordered = chance(0.5);
  const options = { ...QUICK, ordered, idempotency: anyMode(), ...(!ordered && { batchSize: 20, batchWindow: '2s' }) };
  const before = (_: Work, context) => toil(between(5, 200), context);
  const fate = () => (chance(0.9) ? anyFate() : ordered ? 'refused' : oneOf(['refused', 'needless'] as const));
  return {
    consumers: [group('sink', options, { before, batched: anyStyle() })],
    play: ({ inBursts, send, operator }) =>
      Promise.all([
        inBursts(4, (burst) => {
          for (let n = 0; n < 6; n++) {
            const lane = ordered ? `k${between(0, 6)}` : undefined;
            send('sink', { key: `n${burst}-${n}`, fate: fate(), lane }, { large: 0.05 });
          }
        }),
        operator.replayTooEarly('sink', 3),
      ]),
  };
};

/** One message throws, hangs or crashes in each call that it is in. Its neighbours have few attempts, or only one. */
export const batchCulprit: Scenario = ({ group, toil }) => {
  const [ordered, culprit, fate] = [chance(0.5), between(0, 13), oneOf(['poison', 'hangs', 'crashes'] as const)];
  const options = { timeout: '10s', retry: { max: oneOf([0, 0, 1]) }, ordered, idempotency: anyMode() };
  const size = ordered ? {} : { batchSize: 20, batchWindow: '2s' };
  const before = (_: Work, context) => toil(between(5, 1_500), context);
  return {
    consumers: [group('views', { ...options, ...size }, { before, batched: anyStyle() })],
    async play({ send }) {
      for (let n = 0; n < 14; n++)
        send('views', { key: `u${n}`, fate: n === culprit ? fate : 'fine', lane: ordered ? `k${n % 9}` : undefined });
    },
  };
};

/** A `handleBatch` meets outage errors, for all tenants or for one of three. They outlast the retries. */
export const batchOutage: Scenario = ({ group }) => {
  const [ordered, isPartial, errorOf] = [chance(0.4), chance(0.5), oneOf(OUTAGE_ERRORS)];
  let down = false;
  function depend({ cents }: Work) {
    if (down && (!isPartial || cents === 0)) throw errorOf();
  }
  return {
    consumers: [group('search', { ...QUICK, ordered }, { before: depend, batched: anyStyle() })],
    play: ({ trouble, inBursts, send, sleep }) =>
      trouble('search', async () => {
        down = true;
        await inBursts(12, (n) =>
          send('search', { key: `q${n}`, fate: 'fine', lane: ordered ? `t${n % 6}` : undefined, cents: n % 3 }),
        );
        await sleep(between(5, 30) * MINUTE);
        down = false;
      }),
  };
};

/** In an ordered group that passes its tickets, replays queue up with live messages of their order keys. */
export const batchPass: Scenario = ({ group, toil }) => {
  const options = { retry: { max: 0 }, breaker: false, ordered: { afterDeadLetter: 'pass' }, maxConcurrency: 2 };
  const before = (_: Work, context) => toil(between(500, 3_000), context);
  return {
    consumers: [group('feed', options, { before, batched: anyStyle(), compensates: false })],
    async play({ send, sleep, operator }) {
      for (let round = 0; round < 4; round++) {
        for (let n = 0; n < 4; n++) {
          const fate = chance(0.5) ? 'bug' : 'fine';
          send('feed', { key: `f${round}-${n}`, fate }, { messageGroup: oneOf(['x', 'y']) });
        }
        await operator.replayAll('feed');
        await sleep(MINUTE);
      }
    },
  };
};
