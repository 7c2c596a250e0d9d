import type { Clock } from '../../lib/core/clock.ts';
import { intercept } from '../../lib/local/aws/intercept.ts';
import type { Pipeline } from '../../lib/local/pipeline.ts';
import { withFaults } from '../support/faults.ts';
import { watchClaims } from './accidents.ts';
import { contention, WRITES } from './contention.ts';
import { type Diary, SKEW_MS } from './evidence.ts';
import { between, chance } from './random.ts';
import { witness } from './witness.ts';

export type Chaos = ReturnType<typeof createChaos>;
export type Process = ReturnType<Chaos['spawn']>;

/** Lambda must not end a frozen process, which is to resume. */
const NEVER_TIMES_OUT = 86_400;

/** Injects faults into every outside call of the processes that it starts, while a storm lasts. */
export function createChaos(pipeline: Pipeline, diary: Diary, trace: (line: string) => void) {
  const { embedded, platformFor } = pipeline;
  const injected: Record<string, number> = {};
  let calmAt = 0;
  const isStormy = () => embedded.clock.now() < calmAt;
  function count(fault: string) {
    injected[fault] = (injected[fault] ?? 0) + 1;
  }
  function strikes(fault: string, probability: number): boolean {
    if (!isStormy() || !chance(probability)) return false;
    count(fault);
    return true;
  }

  const faults = withFaults(intercept(embedded.aws, witness(pipeline, diary)));
  faults.fail({ when: () => strikes('server error', 0.01) });
  faults.throttle({ when: () => strikes('throttling', 0.01) });
  faults.conflict({ when: () => strikes('transaction conflict', 0.04) });
  faults.add({ action: 'SendMessageBatch', when: () => strikes('partial batch', 0.15) }, async ({ input }, proceed) => {
    const [{ Id }] = input.Entries.splice(between(0, input.Entries.length - 1), 1);
    const sent = input.Entries.length > 0 ? JSON.parse((await proceed(input)).body.toString()) : {};
    const Failed = [{ Id, Code: 'InternalError', SenderFault: false }];
    return { status: 200, headers: {}, body: Buffer.from(JSON.stringify({ Successful: [], ...sent, Failed })) };
  });

  faults.add(
    { action: WRITES },
    contention(embedded.clock, () => count('contention')),
  );

  function spawn(name: string, group?: string) {
    const claims = watchClaims(diary, group);
    const skew = between(-SKEW_MS, SKEW_MS);
    let thawsAt = 0;
    async function sleep(milliseconds: number, signal?: AbortSignal) {
      await embedded.clock.sleep(milliseconds, signal);
      while (embedded.clock.now() < thawsAt) await embedded.clock.sleep(thawsAt - embedded.clock.now());
    }
    async function travel() {
      if (strikes('death', 0.006)) {
        claims.onEnd();
        await embedded.lambda.crash(name);
      }
      if (strikes('freeze', 0.006)) {
        claims.onFreeze();
        thawsAt = embedded.clock.now() + between(20_000, 150_000);
      }
      await sleep(strikes('slow call', 0.03) ? between(100, 3_000) : between(1, 10));
    }
    /** `repeatable`: the client sends it again by itself when the response is lost. */
    async function call<T>(what: string, effect: () => T | Promise<T>, repeatable = false): Promise<T> {
      await travel();
      if (strikes('failure before the effect', 0.015)) throw new Error('connection refused');
      trace(`${embedded.clock.now()} ${name} ${what}`);
      if (repeatable && strikes('repeated request', 0.02)) await effect();
      const result = await effect();
      await travel();
      if (strikes('lost response', 0.015)) throw new Error('connection lost');
      return result;
    }
    const clock: Clock = { now: () => embedded.clock.now() + skew, sleep };
    // The SDK's own retries wait in real time.
    const aws = intercept({ ...faults.aws, maxAttempts: 1 }, (request, proceed) =>
      claims.watch(request, () => call(request.action, proceed, true)),
    );
    return { call, claims, platform: { ...platformFor(name), clock, aws } };
  }

  embedded.lambda.wrapDeliveries(async ({ functionName, event }, proceed) => {
    if (strikes('throttled invocation', 0.03)) throw new Error('throttled');
    if (strikes('late delivery', 0.02)) await embedded.clock.sleep(between(1_000, 90_000));
    const response = await proceed();
    if (strikes('duplicate delivery', 0.04)) {
      const again = () => embedded.lambda.invoke(functionName, event).catch(() => {});
      void embedded.clock.sleep(between(0, 60_000)).then(again);
    }
    if (strikes('lost acknowledgement', 0.03)) throw new Error('lost');
    return response;
  });

  return {
    injected,
    spawn,
    isStormy,
    strikes,
    storm(milliseconds: number) {
      const from = embedded.clock.now();
      calmAt = Math.max(calmAt, from + milliseconds);
      diary.troubles.push({ from, until: from + milliseconds });
      return embedded.clock.sleep(milliseconds);
    },
    /** Each instance of the function is a process with its own clock and fate. */
    define(
      { name, timeout, group }: { name: string; timeout: number; group?: string },
      create: (process: Process) => (event, context) => unknown,
    ) {
      embedded.lambda.define(name, {
        timeout: NEVER_TIMES_OUT,
        create() {
          const self = spawn(name, group);
          const handler = create(self);
          return async (event) => {
            const deadline = embedded.clock.now() + timeout * 1_000;
            const getRemainingTimeInMillis = () => Math.max(0, deadline - embedded.clock.now());
            try {
              return await handler(event, { getRemainingTimeInMillis });
            } finally {
              self.claims.onEnd();
            }
          };
        },
      });
    },
  };
}
