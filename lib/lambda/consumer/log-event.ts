import type { Log, LogFields } from '../../aws/log.ts';
import type { Envelope } from '../../core/envelope.ts';
import { clip } from '../../core/error-report.ts';
import type { ConsumerEvent } from './events.ts';

/** What every line about a message carries, the handler's own too. */
export function messageFields(group: string, { messageId, site, tag, properties }: Envelope, key?: string): LogFields {
  const { traceparent } = properties;
  return {
    group,
    key: key && clip(key, 256),
    messageId,
    site,
    tag,
    traceparent: traceparent && clip(traceparent, 100),
  };
}

/** One line for each delivery of a message. */
export function logEvent(log: Log, event: ConsumerEvent): void {
  const { group, key, envelope, run, outcome } = event;
  const [level, message, more] = describe(event);
  log[level](message, {
    ...messageFields(group, envelope, key),
    attempt: run?.attempt,
    outcome,
    until: 'until' in event ? new Date(event.until).toISOString() : undefined,
    error: run?.error,
    ...more,
  });
}

function describe(event: ConsumerEvent): [level: Exclude<keyof Log, 'with'>, message: string, more?: LogFields] {
  switch (event.outcome) {
    case 'handled':
      return event.skipped ? ['info', 'Skipped', { why: event.skipped }] : ['info', 'Handled'];
    case 'compensated':
      return event.skipped ? ['info', 'Compensation skipped', { why: event.skipped }] : ['info', 'Compensated'];
    case 'duplicate':
      return event.differs ? ['warn', 'Duplicate whose payload could not be compared'] : ['info', 'Duplicate'];
    case 'retry':
      return ['warn', 'Failed, and will be retried'];
    case 'wait':
      if (event.why === 'lost-race')
        return ['info', 'Lost a race, and runs again', { error: undefined, why: event.run?.error?.message }];
      return [event.run ? 'warn' : 'debug', 'Waiting, with no attempt spent', { why: event.why }];
    case 'parked':
      return ['info', 'Parked', { why: event.why }];
    case 'dead-letter': {
      const { reason, error } = event.failure;
      if (reason === 'incomplete') return ['error', 'Failed after its commit', { reason, error }];
      return ['error', event.compensation ? 'Compensation given up' : 'Given up', { reason, error }];
    }
  }
}
