import { bigBatch, crashes, slow } from './crashes.ts';
import { bulkExport, journal, orders, status } from './everyday.ts';
import { oneUnreachable, outage, plainOutage, smallOutage } from './outages.ts';
import { hotRow, ledger } from './races.ts';
import { reminders } from './timed.ts';
import { longPause, neglect, retryLater } from './weeks.ts';

export const SCENARIOS = {
  orders,
  journal,
  status,
  bulkExport,
  reminders,
  ledger,
  hotRow,
  outage,
  plainOutage,
  smallOutage,
  oneUnreachable,
  crashes,
  bigBatch,
  slow,
  longPause,
  retryLater,
  neglect,
};

export type ScenarioName = keyof typeof SCENARIOS;
