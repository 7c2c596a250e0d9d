import { reportError } from '../../core/error-report.ts';

/** `unchecked` says that nothing is known, so it never passes for `ok`. */
export type Status = 'ok' | 'warning' | 'problem' | 'unchecked';

/** One thing that doctor looked at. */
export interface Check {
  status: Status;
  /** What was looked at, such as `topic ORDERS`. */
  subject: string;
  detail: string;
  /** A command for a shell, or a line for broker.conf. Other advice is part of `detail`. */
  fix?: string;
}

export interface Section {
  title: string;
  checks: Check[];
}

export function check(status: Status, subject: string, detail: string, fix?: string): Check {
  return { status, subject, detail, fix };
}

/** For a call to AWS that failed. */
export function unread(subject: string): (error: unknown) => Check[] {
  return (error) => [check('unchecked', subject, `AWS did not tell: ${reportError(error).message}`)];
}

/** The bridge of a stage with a VPC may reach what this machine cannot. */
export function outOfReach(subject: string, why: string, inVpc: boolean): Check {
  const advice = 'The bridge runs in a VPC, and may have a way that this machine lacks. Run doctor from inside it.';
  return inVpc ? check('unchecked', subject, `${advice} From here: ${why}`) : check('problem', subject, why);
}

/** Several groups read one topic, and would each report it. */
export function distinct(checks: Check[]): Check[] {
  return [...new Map(checks.map((each) => [JSON.stringify(each), each])).values()];
}
