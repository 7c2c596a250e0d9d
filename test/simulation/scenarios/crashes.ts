import type { Work } from '../evidence.ts';
import { between, chance, oneOf } from '../random.ts';
import type { Scenario } from '../scene.ts';
import { QUICK } from '../shop.ts';

/** One message kills its process, in the handler or in `decode`, and takes its batch with it. */
export const crashes: Scenario = ({ group, crash }) => {
  const [ordered, culprit, fate] = [chance(0.5), between(0, 9), oneOf(['crashes', 'undecodable'] as const)];
  function decode(body: Uint8Array) {
    const work = JSON.parse(Buffer.from(body).toString());
    return work.fate === 'undecodable' ? crash() : work;
  }
  const options = { ...(chance(0.7) && QUICK), ordered, decode, idempotency: oneOf(['claim', 'claim', 'commit']) };
  return {
    consumers: [group('images', options)],
    async play({ send }) {
      for (let n = 0; n < 10; n++) {
        const lane = ordered ? `k${n % 7}` : undefined;
        send('images', { key: `i${n}`, fate: n === culprit ? fate : 'fine', lane }, { large: 0.1 });
      }
    },
  };
};

/** One message crashes a large batch, once or always. */
export const bigBatch: Scenario = ({ group, crash, charge, toil }) => {
  const count = chance(0.2) ? 160 : between(20, 50);
  const [culprit, always] = [`b${between(0, count - 1)}`, chance(0.5)];
  let hasCrashed = false;
  async function before({ key }: Work, context) {
    await toil(between(1_000, 3_000), context);
    if (key !== culprit || always || hasCrashed) return;
    hasCrashed = true;
    charge(context);
    await crash();
  }
  return {
    consumers: [group('clicks', { retry: { max: 2 }, batchSize: 200, batchWindow: '5s' }, { before })],
    async play({ send }) {
      for (let n = 0; n < count; n++)
        send('clicks', { key: `b${n}`, fate: always && `b${n}` === culprit ? 'crashes' : 'fine' });
    },
  };
};

/** Each handler fits the default timeout, but a lane's do not fit it together. One may never end. */
export const slow: Scenario = ({ group, toil }) => {
  const before = ({ cents }: Work, context) => toil(cents * 1_000, context);
  return {
    consumers: [group('reports', { ordered: true, retry: { max: oneOf([0, 0, 1]) } }, { before })],
    async play({ send }) {
      for (let n = 0; n < 12; n++) {
        const fate = n === 11 && chance(0.5) ? 'hangs' : 'fine';
        send('reports', { key: `w${n}`, fate, lane: `k${n % 3}`, cents: n % 2 ? 18 : 10 });
      }
    },
  };
};
