import { Duration } from 'aws-cdk-lib';
import { MathExpression, Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { Series, Signal } from '../../alarms/series.ts';
import type { Seconds } from '../../core/duration.ts';

export function toMetric(signal: Signal, seconds: Seconds, label?: string): Metric | MathExpression {
  const period = Duration.seconds(seconds);
  const plain = ({ dimensions, ...series }: Series, label?: string): Metric =>
    new Metric({ ...series, dimensionsMap: dimensions, period, label });
  if (!('expression' in signal)) return plain(signal, label);
  const usingMetrics = Object.fromEntries(Object.entries(signal.using).map(([id, series]) => [id, plain(series)]));
  return new MathExpression({ expression: signal.expression, usingMetrics, period, label });
}
