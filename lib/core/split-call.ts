import type { Cause } from './after-failure.ts';
import type { Job } from './job.ts';

/**
 * What becomes of a call of `handleBatch` that threw.
 *
 *   fail      each of its messages fails with the error
 *   halves    the halves run again, until the message at fault is alone
 *   try-one   one message runs apart from the rest, to show whether the service is really down
 */
export type Split = 'fail' | 'halves' | 'try-one';

export interface FailedCall {
  jobs: Pick<Job, 'receiveCount' | 'replay'>[];
  cause: Cause;
  /** It is a part of a call that threw. */
  isPart: boolean;
  /** Another call of its route has succeeded. */
  serviceWorks: boolean;
}

/** By then, a group with other traffic would have had a call that succeeded. */
const RECEIVES_BEFORE_TRYING_ONE = 3;

export function blamesService(cause: Cause): boolean {
  return cause === 'outage' || cause === 'dependency' || cause === 'ours';
}

/** Splitting a call would send a service that is down twice as many calls as the batch has messages. */
export function splitOf({ jobs, cause, isPart, serviceWorks }: FailedCall): Split {
  if (jobs.length === 1) return 'fail';
  if (!blamesService(cause) || serviceWorks) return 'halves';
  const noOtherCallWillTell = jobs.some((job) => job.replay || job.receiveCount >= RECEIVES_BEFORE_TRYING_ONE);
  return !isPart && noOtherCallWillTell ? 'try-one' : 'fail';
}
