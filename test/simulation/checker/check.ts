import type { Evidence } from '../evidence.ts';
import { chargedInOutage, compensatedForFreeRuns } from './charged.ts';
import { disordered } from './disordered.ts';
import { doubled } from './doubled.ts';
import { late } from './late.ts';
import { lost } from './lost.ts';

// Nothing in this folder shares code with the product.

const RULES = {
  'nothing lost': lost,
  once: doubled,
  'in order': disordered,
  'outages are free': chargedInOutage,
  'free runs are not compensated': compensatedForFreeRuns,
  'in time': late,
};

export interface Violation {
  promise: keyof typeof RULES;
  detail: string;
}

/** For a run that has ended with every bug fixed and every ticket seen to, so that only the doomed may remain. */
export function check(evidence: Evidence): Violation[] {
  return Object.entries(RULES).flatMap(([promise, rule]) =>
    [...new Set(rule(evidence))].map((detail) => ({ promise, detail }) as Violation),
  );
}
