import { duringOutage } from '../../core/attempts.ts';
import { MINUTE_MS } from '../../core/duration.ts';
import { reportError } from '../../core/error-report.ts';
import { DependencyError, PermanentError, RetryLater } from '../../core/errors.ts';
import { statusOf } from '../../core/group-state.ts';
import type { ProbeAllowance, ProbeResult } from '../../core/probe.ts';
import type { Stores } from '../../store/stores.ts';
import type { Run } from './events.ts';
import type { GroupWatch } from './group-watch.ts';

/** The breaker's say in one invocation: which handlers may run, and what their results tell it. */
export interface Admission {
  /** Present when the supervisor is probing an open breaker. */
  readonly probe?: ProbeResult;
  takesBatch(): boolean;
  /** When a message is to come back, if it may not run now. */
  holdsBackUntil(untried: boolean): number | undefined;
  /** Whether a failure at this time belongs to an outage. */
  inOutage(at: number): boolean;
  started(run: Run): void;
  succeeded(run: Run): void;
  failed(run: Run, error: unknown): Promise<void>;
}

export function createAdmission({ clock, log }: Stores, watch: GroupWatch, allowance?: ProbeAllowance): Admission {
  const probe: ProbeResult | undefined = allowance && { left: { ...allowance }, verdict: 'unknown' };
  return {
    probe,

    takesBatch() {
      const status = statusOf(watch.state);
      return status === 'running' || (status === 'breaker-open' && Boolean(probe));
    },

    holdsBackUntil(untried) {
      const allowed = probe ? probe.left[untried ? 'untried' : 'tried'] > 0 : statusOf(watch.state) === 'running';
      // Messages that have failed stay away for longer, so that the next probes find the untried ones.
      return allowed ? undefined : clock.now() + (untried ? 1 : 5) * MINUTE_MS;
    },

    inOutage: (at) => Boolean(probe) || duringOutage(at, watch.state.outages),

    started({ first }) {
      if (probe) probe.left[first ? 'untried' : 'tried']--;
    },

    succeeded({ first }) {
      if (first) watch.count();
      if (probe) probe.verdict = 'healthy';
    },

    async failed(run, error) {
      // These say nothing about the handler's dependencies.
      if (error instanceof PermanentError || error instanceof RetryLater) return;
      const { name, message } = reportError(error);
      if (run.first) watch.count(`${name}: ${message}`);
      const outage = error instanceof DependencyError;
      if (probe?.verdict === 'unknown' && (outage || run.first)) probe.verdict = 'failing';
      if (!outage) return;
      await watch
        .open(`${name}: ${message}`, run.at)
        .catch((error) => log.warn('The breaker could not be opened', { error }));
    },
  };
}
