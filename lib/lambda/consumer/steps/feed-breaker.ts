import { reportError } from '../../../core/error-report.ts';
import { DependencyError, PermanentError, RetryLater } from '../../../core/errors.ts';
import { type Step, StoreFailure } from '../work.ts';

/** Tells the breaker how each key's first run ended, and the supervisor what its probe found. */
export const feedBreaker: Step = {
  after({ event: { invocation, run }, response }) {
    if (response?.outcome !== 'handled' && response?.outcome !== 'compensated') return;
    if (run?.first) invocation.watch.count();
    if (invocation.probe) invocation.probe.verdict = 'healthy';
  },

  async onError({ event: { invocation, run, route }, error }) {
    // These say nothing about the handler's dependencies.
    if (
      !run ||
      !route ||
      error instanceof PermanentError ||
      error instanceof RetryLater ||
      error instanceof StoreFailure
    )
      return;
    const { watch, probe, stores } = invocation;
    const { name, message } = reportError(error);
    if (run.first) watch.count(`${name}: ${message}`);
    const outage = error instanceof DependencyError;
    if (probe?.verdict === 'unknown' && (outage || run.first)) probe.verdict = 'failing';
    if (!outage) return;
    await watch
      .open(`${name}: ${message}`, run.at)
      .catch((error) => stores.log.warn('The breaker could not be opened', { error }));
  },
};
