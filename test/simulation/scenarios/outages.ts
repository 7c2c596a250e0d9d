import { DependencyError } from '../../../lib/index.ts';
import { OUTAGE, type Work } from '../evidence.ts';
import { between, chance, oneOf } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { QUICK } from '../shop.ts';
import { DAY, HOUR, MINUTE } from '../time.ts';

/** Only a plain error's message starts with `OUTAGE`, which is how the checker tells them apart. */
export const OUTAGE_ERRORS = [
  () => new DependencyError(OUTAGE),
  () => new TypeError(OUTAGE, { cause: Object.assign(new Error('connect'), { code: 'ECONNREFUSED' }) }),
  () => Object.assign(new Error(OUTAGE), { name: 'HttpError', status: oneOf([429, 502, 503, 504]) }),
  () => Object.assign(new Error(OUTAGE), { name: 'ThrottlingException', $metadata: { httpStatusCode: 400 } }),
];

/** Outage errors, from the handler or from `decode`, for all tenants or one of three. They outlast the retries. */
export const outage: Scenario = ({ group }) => {
  const [ordered, isPartial, inDecode, isLong] = [chance(0.4), chance(0.5), chance(0.25), chance(0.3)];
  const errorOf = inDecode ? OUTAGE_ERRORS[0] : oneOf(OUTAGE_ERRORS);
  let down = false;
  function depend(work: Work) {
    if (down && (!isPartial || work.cents === 0)) throw errorOf();
    return work;
  }
  const decode = inDecode ? (body) => depend(JSON.parse(Buffer.from(body).toString())) : 'json';
  return {
    consumers: [group('refunds', { ...(!isLong && QUICK), ordered, decode }, inDecode ? {} : { before: depend })],
    play: ({ trouble, inBursts, send, sleep }) =>
      trouble('refunds', async () => {
        down = true;
        await inBursts(isLong ? 4 : 9, (n) =>
          send('refunds', { key: `r${n}`, fate: 'fine', lane: ordered ? `t${n % 3}` : undefined, cents: n % 3 }),
        );
        await sleep(isLong ? 6 * HOUR : between(5, 30) * MINUTE);
        down = false;
      }),
  };
};

/** Plain errors or crashes, which are free only because there are enough of them to open the breaker. */
export const plainOutage: Scenario = ({ group, crash }) => {
  const { options, burst, trickle, lasts, crashes } = oneOf([
    { options: { timeout: '10s', retry: { max: 5 }, breaker: { minimum: 5 } }, burst: 10, trickle: 10, lasts: 0 },
    { options: {}, burst: 36, trickle: 0, lasts: 6 * HOUR },
    { options: { retry: { max: 8 }, breaker: { minimum: 3 } }, burst: 6, trickle: 2, lasts: HOUR, crashes: true },
  ]);
  let down = false;
  function depend() {
    if (down && crashes) return crash();
    if (down) throw new Error(OUTAGE);
  }
  return {
    consumers: [group('payments', options, { before: depend })],
    play: ({ trouble, send, sleep }) =>
      trouble('payments', async () => {
        down = true;
        for (let n = 0; n < burst + trickle; n++) {
          send('payments', { key: `p${n}`, fate: 'fine' });
          await sleep(n < burst ? 500 : 45_000);
        }
        await sleep(lasts);
        down = false;
      }),
  };
};

/** Plain errors for one tenant of three. The breaker stays shut, so they spend attempts. */
export const smallOutage: Scenario = ({ group, charge }) => {
  let down = false;
  function depend({ cents }: Work, context) {
    if (!down || cents !== 0) return;
    charge(context);
    throw new Error('this tenant is unwell');
  }
  return {
    consumers: [group('tenants', oneOf([{}, QUICK, { retry: { max: 0 } }]), { before: depend })],
    play: ({ trouble, inBursts, send, sleep }) =>
      trouble('tenants', async () => {
        down = true;
        await inBursts(12, (n) => send('tenants', { key: `t${n}`, fate: 'fine', cents: n % 3 }));
        await sleep(between(2, 30) * MINUTE);
        down = false;
      }),
  };
};

/** One message always throws `DependencyError`, while healthy ones keep coming. */
export const oneUnreachable: Scenario = ({ group }) => {
  const ordered = chance(0.6);
  const laneOf = (n: number) => (ordered ? `k${n % 5}` : undefined);
  return {
    consumers: [group('lookups', { ordered, retry: { outage: '2h' } })],
    patience: 4 * DAY,
    async play({ send, sleep }) {
      for (let n = 0; n < 8; n++) {
        send('lookups', { key: `l${n}`, fate: n === 0 ? 'unreachable' : 'fine', lane: laneOf(n) });
        await sleep(between(0, 2 * MINUTE));
      }
    },
  };
};
