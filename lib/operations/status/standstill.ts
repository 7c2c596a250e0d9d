import { logGroupName } from '../../alarms/alert-queue.ts';
import type { GroupOverview } from '../results.ts';
import type { Activity, Failures } from './cloudwatch.ts';

export interface Diagnosis {
  cause: string;
  /** What a person should do, where no one command does it. */
  advice: string;
}

/** The consumer's own word that it is at a standstill, which comes minutes before the alarm's. */
export function storeIsFailing({ state, backlog, inFlight }: GroupOverview, activity: Activity = {}): boolean {
  const { storeFailures = 0, handled = 0, duplicates = 0, retries = 0, waits = 0 } = activity;
  return state === 'running' && backlog + inFlight > 0 && handled + duplicates === 0 && storeFailures > retries + waits;
}

export function diagnose(functionName: string, { store = 0, crashes = 0, throttles = 0 }: Failures = {}): Diagnosis {
  const log = logGroupName(functionName);
  if (store + crashes + throttles === 0) {
    return {
      cause: 'Lambda cannot invoke the function, or every batch fails before its messages run.',
      advice: `Read ${log}. If it is empty, check the state of ${functionName} in Lambda.`,
    };
  }
  if (store >= Math.max(crashes, throttles)) {
    return {
      cause: "The consumer's own calls to DynamoDB, S3 or SQS fail.",
      advice: `Read the error in ${log}. For a timeout, check the VPC's endpoints. For a refusal, check the role's permissions boundary.`,
    };
  }
  if (throttles > crashes) {
    return {
      cause: 'Lambda throttles the function.',
      advice: `Remove any reserved concurrency from ${functionName}, or raise the account's concurrency quota.`,
    };
  }
  return {
    cause: 'The function crashes or times out before it reports anything.',
    advice: `Read ${log}. If this began with a deploy, roll it back.`,
  };
}
