import { MINUTE_MS } from './duration.ts';
import { closeBreaker, type GroupState } from './group-state.ts';

/** How many keys that never ran may still fail in a probe, and how many that have failed before may still run. */
export interface ProbeAllowance {
  untried: number;
  tried: number;
}

/** What one invocation found. */
export interface ProbeResult {
  left: ProbeAllowance;
  /** `failing`: an untried key failed. The failure of one that has failed before says nothing, since it may be poison. */
  verdict: 'healthy' | 'failing' | 'unknown';
  /** Absent from the first release's answer. */
  outageErrors?: number;
}

/** What a minute's invocations found. */
export interface ProbeRound extends Omit<ProbeResult, 'outageErrors'> {
  /** The queue had nothing more to give. */
  starved: boolean;
}

/** A service that says it is down gets no more calls than this in a minute. */
export const MOST_OUTAGE_ERRORS = 10;
const UNTRIED = { least: 10, most: 500 };
const TRIED = 2;
/** One healthy message in a run of poison closes the breaker. When it opens again, the doubling goes on. */
const REMEMBERED_MS = 10 * MINUTE_MS;
const LONGEST_QUIET_MS = 24 * 60 * MINUTE_MS;

export function probeAllowance({ probes }: GroupState, now: number): ProbeAllowance {
  return { untried: probes && now - probes.at < REMEMBERED_MS ? probes.untried : UNTRIED.least, tried: TRIED };
}

/**
 * One success closes the breaker. Plain errors may be a run of poison, so a round that they used up doubles the
 * next. With nothing untried left, it closes after a day, or a few poison messages would stop the group for good.
 */
export function afterProbes(state: GroupState, round: ProbeRound, now: number): GroupState | undefined {
  const { breaker } = state;
  if (!breaker) return undefined;
  const { untried } = probeAllowance(state, now);
  const next = round.left.untried > 0 ? untried : Math.min(2 * untried, UNTRIED.most);
  const probed = { ...state, probes: { at: now, untried: next, starved: round.starved } };
  if (round.verdict === 'failing') return { ...probed, breaker: { ...breaker, failingAt: now } };
  const healthy = round.verdict === 'healthy';
  return healthy || now - breaker.failingAt >= LONGEST_QUIET_MS ? closeBreaker(probed, healthy, now) : probed;
}
