import type { Platform } from './platform.ts';

export const NAMESPACE = 'Splashdown';

interface MetricDefinition {
  unit: 'Count' | 'Milliseconds' | 'Seconds';
  /** How values of one period combine. */
  statistic: 'Sum' | 'Maximum' | 'p95';
  /** Stored by the second, so that its alarm is evaluated every ten seconds instead of every minute. */
  fast?: true;
}

const COUNTER = { unit: 'Count', statistic: 'Sum' } as const;
const GAUGE = { unit: 'Count', statistic: 'Maximum' } as const;
const TIMING = { unit: 'Milliseconds', statistic: 'p95' } as const;

/** Every metric that Splashdown emits. Emitters, alarms, the dashboard and the exporter all take them from here. */
export const METRICS = {
  Handled: COUNTER,
  /** Those handled messages that wrote nothing, because of a condition or a move that was made before. */
  Skipped: COUNTER,
  Duplicates: COUNTER,
  /** Messages whose key was handled with another payload. */
  DifferingDuplicates: COUNTER,
  Retries: COUNTER,
  DeadLetters: { ...COUNTER, fast: true },
  Parked: COUNTER,
  /** Deliveries that ended in a wait with no attempt spent, for a cause that is recorded or is the group's stop. */
  Waits: COUNTER,
  /** Deliveries that were sent back because one of Splashdown's own calls to DynamoDB, S3 or SQS failed. */
  StoreFailures: COUNTER,
  /** Splashdown's writes that DynamoDB throttled, or refused because another transaction had an item. */
  Throttles: COUNTER,
  WriteConflicts: COUNTER,
  HandlerTime: TIMING,
  /** From a message's birth, or from when a delayed one was due, to its first attempt. */
  Delay: TIMING,

  OpenTickets: GAUGE,
  BreakerOpen: { ...GAUGE, fast: true },
  Paused: GAUGE,
  /** How long the oldest message in an ordered group's lines has been parked, since the group last began to run. */
  LineAge: { unit: 'Seconds', statistic: 'Maximum' },

  /** Receives that the broker answered, with messages or without. */
  BridgeHeartbeat: { ...COUNTER, fast: true },
  Bridged: COUNTER,
  BridgeFailures: { ...COUNTER, fast: true },
  /** Messages on the broker that the group has not taken, whatever their tags. Only if every queue could be read. */
  BrokerLag: GAUGE,
  /** How long the oldest of them has waited. */
  BrokerLagAge: { unit: 'Seconds', statistic: 'Maximum' },
  /** Messages that the broker deleted before the group had read them, whatever their tags. */
  BrokerExpired: COUNTER,

  /** Of the oldest row that is not sent, and 0 if there is none. */
  OutboxAge: { unit: 'Seconds', statistic: 'Maximum' },
  OutboxSent: COUNTER,
  /** Runs that finished every step. */
  SupervisorHeartbeat: COUNTER,
} as const satisfies Record<string, MetricDefinition>;

export type MetricName = keyof typeof METRICS;
export type MetricValues = Partial<Record<MetricName, number | number[]>>;

/** With a site, the values count for the group and also for the group at that site. */
export type MetricScope = { group?: undefined; site?: undefined } | { group: string; site?: string };

export type Emit = (scope: MetricScope, values: MetricValues) => void;

/** CloudWatch drops a whole line in which one metric has more. */
const VALUES_PER_LINE = 100;
const LINE_START = '{"_aws":';

export function dimensionsOf(stack: string, { group, site }: MetricScope): Record<string, string> {
  return { Stack: stack, ...(group && { Group: group }), ...(site && { Site: site }) };
}

/** Emits in CloudWatch's embedded format: a line of the log, and no call. `stack` is the topology's prefix. */
export function createEmitter({ write, clock }: Pick<Platform, 'write' | 'clock'>, stack: string): Emit {
  return (scope, values) => {
    const dimensions = dimensionsOf(stack, scope);
    const names = Object.keys(dimensions);
    const Dimensions = scope.site ? [names.slice(0, -1), names] : [names];
    const series = Object.entries(values).map(([name, value]) => ({
      name: name as MetricName,
      left: [value].flat().filter(Number.isFinite),
    }));
    for (;;) {
      const line = series.filter(({ left }) => left.length > 0);
      if (line.length === 0) return;
      const Metrics = line.map(({ name }) => {
        const { unit, fast }: MetricDefinition = METRICS[name];
        return { Name: name, Unit: unit, StorageResolution: fast && 1 };
      });
      const _aws = {
        Timestamp: Math.round(clock.now()),
        CloudWatchMetrics: [{ Namespace: NAMESPACE, Dimensions, Metrics }],
      };
      const taken = line.map(({ name, left }) => [
        name,
        left.length === 1 ? left.pop() : left.splice(0, VALUES_PER_LINE),
      ]);
      write(JSON.stringify({ _aws, ...dimensions, ...Object.fromEntries(taken) }));
    }
  };
}

/** Lets a local run keep metrics out of the log that people read. */
export function isMetricLine(line: string): boolean {
  return line.startsWith(LINE_START);
}
