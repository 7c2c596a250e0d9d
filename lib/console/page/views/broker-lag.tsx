import type { VNode } from 'preact';
import type { Expired } from '../../../core/broker-lag.ts';
import type { BrokerLag } from '../../../operations/results.ts';
import { Ago, formatSpan, formatTime } from '../components/time.tsx';
import { formatCount, plural } from '../wording.ts';

/** One entry of a `dl.figures`. */
export function BrokerLagFigure({ lag }: { lag?: BrokerLag }): VNode {
  if (!lag || lag.state === 'unknown') {
    return (
      <div>
        <dt>On broker</dt>
        <dd class="quiet">
          <small>{lag ? 'unknown' : '–'}</small>
        </dd>
      </div>
    );
  }
  const { state, messages, age, measuredAt } = lag;
  const waited = messages > 0 && formatSpan(age * 1_000);
  return (
    <div title={`Not taken from the broker yet, as measured at ${formatTime(measuredAt)}`}>
      <dt>On broker{waited && `, ${waited}`}</dt>
      <dd class={waited ? 'warn' : messages > 0 ? undefined : 'quiet'}>
        {formatCount({ count: messages, capped: state === 'partial' })}
      </dd>
    </div>
  );
}

export function BrokerNotices({ lag, expired }: { lag?: BrokerLag; expired?: Expired }): VNode {
  return (
    <>
      {expired && (
        <p class="notice bad">
          <strong>{plural(expired.count, 'message')} expired unread on the broker.</strong> The bridge last found some{' '}
          <Ago at={expired.lastAt} />.
        </p>
      )}
      {lag?.failing && (
        <p class="notice warn">
          <strong>The lag on the broker is {lag.state}.</strong> {lag.reasons.join('\n')}
        </p>
      )}
    </>
  );
}
