import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { AwsClientConfig } from '../../lib/aws/platform.ts';
import { type EmbeddedAws, startEmbeddedAws } from '../../lib/local/aws/embedded-aws.ts';
import { createVirtualClock } from '../../lib/local/virtual-clock.ts';

export interface BackEnd {
  aws: AwsClientConfig;
  now(): number;
  /** Lets at least this much of the back end's time go by. */
  pass(seconds: number): Promise<void>;
  stop(): Promise<void>;
}

/** Where an independent back end departs from AWS's documentation: by the name of a comparison, what it gives instead. */
export type Differences = Record<string, { because: string; gives: unknown }>;

export const TRANSPORTS = ['in process', 'over HTTP'] as const;

export async function embedded(transport: (typeof TRANSPORTS)[number]): Promise<BackEnd & EmbeddedAws> {
  const clock = createVirtualClock();
  const started = await startEmbeddedAws({ clock });
  return {
    ...started,
    aws: transport === 'in process' ? started.aws : { ...started.aws, requestHandler: undefined },
    now: clock.now,
    pass: async (seconds) => clock.advanceTo(clock.now() + seconds * 1_000),
  };
}

export function inRealTime({ aws, stop }: Pick<BackEnd, 'aws' | 'stop'>): BackEnd {
  return { aws, stop, now: Date.now, pass: (seconds) => sleep(seconds * 1_000 + 300) };
}

/** A test of what `observe` gives: the documented result, or exactly the one that the back end's differences list. */
type Compare = (name: string, documented: unknown, observe: () => Promise<unknown>) => void;

/** Runs a back end for the suite. */
export function useBackEnd<Started extends BackEnd>(
  start: () => Promise<Started>,
  differences: Differences,
  prepare: (backEnd: Started) => unknown,
): { compare: Compare } {
  const compared: string[] = [];
  let backEnd: Started | undefined;
  beforeAll(async () => {
    backEnd = await start();
    await prepare(backEnd);
    const strays = Object.keys(differences).filter((name) => !compared.includes(name));
    expect(strays, 'Differences that name no comparison').toEqual([]);
  });
  afterAll(() => backEnd?.stop());
  return {
    compare(name, documented, observe) {
      compared.push(name);
      const difference = differences[name];
      test(difference ? `differs: ${name} (${difference.because})` : name, async () => {
        expect(await observe()).toEqual(difference ? difference.gives : documented);
      });
    },
  };
}

/** The name of the error that a call ends in. */
export function refusal(call: Promise<unknown>): Promise<string> {
  return call.then(
    () => 'accepted',
    (error) => error.name,
  );
}
