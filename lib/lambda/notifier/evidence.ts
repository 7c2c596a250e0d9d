import { CloudWatchLogsClient, FilterLogEventsCommand } from '@aws-sdk/client-cloudwatch-logs';
import * as z from 'zod/mini';
import type { Alarm } from '../../alarms/alarm-spec.ts';
import { logGroupName } from '../../alarms/alert-queue.ts';
import type { Log } from '../../aws/log.ts';
import type { Platform } from '../../aws/platform.ts';
import { expiredLately, expiredText } from '../../core/broker-lag.ts';
import { within } from '../../core/clock.ts';
import { MINUTE_MS } from '../../core/duration.ts';
import { clip } from '../../core/error-report.ts';
import { createBrokerLagStore } from '../../store/broker-lag-store.ts';
import { newestOpenTicket } from '../../store/held/ticket-index.ts';
import { openStateTable } from '../../store/state-table.ts';
import type { Alert } from './alert.ts';
import { readJson } from './read-json.ts';

export type Evidence = Pick<Alert, 'error' | 'key'>;

const errorLineSchema = z.object({
  error: z.object({ name: z.string(), message: z.string() }),
  group: z.optional(z.string()),
  key: z.optional(z.string()),
});

const LOOK_BACK_MS = 3 * MINUTE_MS;
const PATIENCE_MS = 4_000;
const LOG_PAGES = 5;
/** How many to make at once. CloudWatch Logs takes only a few searches a second. */
export const SEARCHES = 5;

/** An alarm carries only a number. This finds an error and a key to go with it, and never fails or holds up the alert. */
export function createEvidenceFinder(
  platform: Omit<Platform, 'exit'>,
  log: Log,
): (alarm: Pick<Alarm, 'group' | 'evidence'>, at: number) => Promise<Evidence> {
  const table = openStateTable(platform);
  const logs = new CloudWatchLogsClient(platform.aws);

  async function newestTicket(group: string): Promise<Evidence | undefined> {
    const newest = await newestOpenTicket(table, group);
    return newest && { error: newest.error, key: newest.key ?? newest.messageKey };
  }

  async function seenOnBroker(group: string, what: 'problems' | 'expired', at: number): Promise<Evidence | undefined> {
    const store = createBrokerLagStore(table);
    if (what === 'problems') {
      const [error] = (await store.measurement(group))?.problems ?? [];
      return error ? { error } : undefined;
    }
    const expired = expiredLately(await store.expired(group), at);
    // Several groups can share one alert, so the count says whose it is.
    return expired && { error: `${group}: ${expiredText(expired.count)}` };
  }

  async function loggedError(
    functionName: string,
    group: string | undefined,
    at: number,
  ): Promise<Evidence | undefined> {
    const search = {
      logGroupName: logGroupName(functionName),
      filterPattern: '{ $.error.message = "*" }',
      startTime: at - LOOK_BACK_MS,
    };
    // A page can be empty while the search goes on.
    for (let page = 0, nextToken: string | undefined; page === 0 || (nextToken && page < LOG_PAGES); page++) {
      const found = await logs.send(new FilterLogEventsCommand({ ...search, nextToken, limit: 200 }));
      const line = (found.events ?? [])
        .flatMap(({ message = '' }) => readJson(errorLineSchema, message) ?? [])
        .findLast((line) => group === undefined || (line.group ?? group) === group);
      if (line) return { error: clip(`${line.error.name}: ${line.error.message}`, 300), key: line.key };
      ({ nextToken } = found);
    }
    return undefined;
  }

  async function briefly(search: Promise<Evidence | undefined>): Promise<Evidence | undefined> {
    const found = search.catch((error) => void log.warn('An alert goes without its evidence', { cause: error }));
    return within(platform.clock, PATIENCE_MS, found);
  }

  return async ({ group, evidence: { tickets, broker, log: functionName } }, at) =>
    (tickets && (await briefly(newestTicket(tickets)))) ||
    (broker && group && (await briefly(seenOnBroker(group, broker, at)))) ||
    (functionName && (await briefly(loggedError(functionName, group, at)))) ||
    {};
}
