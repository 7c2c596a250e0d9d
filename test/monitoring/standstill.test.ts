import { describe, expect, test } from 'vitest';
import type { Alarm } from '../../lib/alarms/alarm-spec.ts';
import { alarmsOf } from '../../lib/alarms/alarms.ts';
import { points } from '../support/groups.ts';
import { topologyFor } from '../support/harness.ts';

/** What is reported in a minute. Lambda's metrics start with "lambda.", since both it and Splashdown have Throttles. */
type Story = (minute: number) => Record<string, number> | false;

const FAILED = 'lambda.FailedInvokeEventCount';
const DELETED = 'lambda.DeletedEventCount';
const MINUTES = 240;
const HEALTHY = { Handled: 100, [DELETED]: 100 };

function alarmFor(options = {}, standstill = {}): Alarm {
  const { topology } = topologyFor([points(options)], { stage: { monitoring: { alarms: { standstill } } } });
  return alarmsOf(topology).find(({ kind }) => kind === 'standstill');
}

/** The minutes in which the alarm is on. As in CloudWatch, its periods slide on by a minute at a time. */
function firing(story: Story, { alarm = alarmFor(), logDelay = 0 } = {}): number[] {
  const { signal, period, periods, breaches, threshold } = alarm;
  const code = signal.expression.replaceAll(' AND ', ' && ').replaceAll(' OR ', ' || ');
  const evaluate = new Function('IF', 'FILL', ...Object.keys(signal.using), `return ${code}`);
  const length = period / 60;
  const range = (count: number): number[] => Array.from({ length: count }, (_, at) => at);

  function breaching(end: number, now: number): boolean {
    const values = Object.values(signal.using).map(({ namespace, metricName, statistic }) => {
      const own = namespace === 'Splashdown';
      const found = range(length)
        .map((ago) => end - ago)
        .filter((minute) => minute >= 0 && minute <= now - (own ? logDelay : 0))
        .flatMap((minute) => story(minute)[own ? metricName : `lambda.${metricName}`] ?? []);
      if (found.length === 0) return undefined;
      return statistic === 'Sum' ? found.reduce((a, b) => a + b) : Math.max(...found);
    });
    return (
      evaluate(
        (test, yes, no) => (test ? yes : no),
        (value, filler) => value ?? filler,
        ...values,
      ) > threshold
    );
  }
  return range(MINUTES).filter(
    (now) => range(periods).filter((at) => breaching(now - at * length, now)).length >= breaches,
  );
}

const from = (first: number, last = MINUTES - 1) => Array.from({ length: last - first + 1 }, (_, at) => first + at);
/** The minutes in which a lone message is delivered, given the seconds between its deliveries. The last repeats. */
function deliveries(...gaps: number[]): Set<number> {
  const minutes = new Set<number>();
  for (let second = 0, at = 0; second < MINUTES * 60; second += gaps[at++] ?? gaps.at(-1))
    minutes.add(Math.floor(second / 60));
  return minutes;
}

describe('the standstill alarm fires', () => {
  test.each([
    ['cannot reach DynamoDB', { StoreFailures: 100, [FAILED]: 100 }],
    ['cannot reach DynamoDB, and the mapping reports nothing', { StoreFailures: 100 }],
    ['cannot write, while a few messages wait', { StoreFailures: 100, Waits: 2, [FAILED]: 102 }],
    ['cannot be invoked', { [FAILED]: 100, [DELETED]: 0 }],
    ['crashes at load', { 'lambda.Errors': 10 }],
    ['is throttled to zero', { 'lambda.Throttles': 10 }],
  ])('after 12 minutes in which the consumer %s, until it finishes a message', (_, broken) => {
    const story: Story = (minute) => ({
      Paused: 0,
      BreakerOpen: 0,
      ...(minute >= 20 && minute < 60 ? broken : HEALTHY),
    });
    expect(firing(story)).toEqual(from(31, 59));
  });

  test('and stays on, for a lone message that backs off from a failing store', () => {
    const minutes = deliveries(40, 50, 70, 110, 190, 330);
    expect(firing((minute) => minutes.has(minute) && { StoreFailures: 1, [FAILED]: 1 })).toEqual(from(6));
  });

  test.each([
    ['30s', 180, 6],
    ['5m', 1_800, 30],
    ['15m', 5_400, 90],
  ])(
    'and stays on, for a lone message whose function, with a timeout of %s, never starts',
    (timeout, hidden, first) => {
      const minutes = deliveries(hidden);
      const alarm = alarmFor({ timeout });
      expect(firing((minute) => minutes.has(minute) && { [FAILED]: 1 }, { alarm })).toEqual(from(first));
    },
  );

  test('sooner with a shorter wait', () => {
    const story: Story = (minute) => (minute < 20 ? HEALTHY : { StoreFailures: 100 });
    expect(firing(story, { alarm: alarmFor({}, { for: '4m' }) })[0]).toBe(23);
  });
});

describe.each([0, 1, 2])('with logs %i minutes late, the standstill alarm is silent', (logDelay) => {
  const poison = deliveries(10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1_200, 1_800, 3_600, 7_200);
  const outage: Story = () => ({ Waits: 500, [FAILED]: 500 });

  test.each<[string, Story]>([
    ['an idle group', () => ({ Paused: 0, BreakerOpen: 0, [DELETED]: 0 })],
    ['a group with no metrics at all', () => false],
    ['one poison message that is retried', (minute) => poison.has(minute) && { Retries: 1, [FAILED]: 1 }],
    ['messages that back off in an outage', outage],
    ['an outage with a stray store failure', () => ({ Waits: 500, StoreFailures: 1, [FAILED]: 501 })],
    [
      'a batch window of five minutes, before a handler that takes ten',
      (minute) => ({
        'lambda.PolledEventCount': 5,
        ...(minute % 5 === 4 && { 'lambda.InvokedEventCount': 25 }),
        ...(minute >= 14 && minute % 5 === 4 && HEALTHY),
      }),
    ],
    ['one failed call', (minute) => minute === 20 && { StoreFailures: 1, [FAILED]: 1 }],
    ['crashes between messages that are handled', (minute) => (minute % 10 === 0 ? HEALTHY : { [FAILED]: 1 })],
    ['a group that finishes only duplicates', () => ({ [DELETED]: 5, StoreFailures: 1, [FAILED]: 1 })],
    ['a consumer that deletes its messages and exits', () => ({ Handled: 9, 'lambda.Errors': 1, [FAILED]: 10 })],
    ['a paused group', () => ({ Paused: 1, StoreFailures: 5, [FAILED]: 5 })],
    ['an open breaker whose probes crash', () => ({ BreakerOpen: 1, 'lambda.Errors': 1 })],
  ])('for %s', (_, story) => {
    expect(firing(story, { logDelay })).toEqual([]);
  });

  test('for an outage, however short its wait', () => {
    expect(firing(outage, { logDelay, alarm: alarmFor({}, { for: '10s' }) })).toEqual([]);
  });
});
