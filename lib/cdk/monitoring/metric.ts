import { Duration } from 'aws-cdk-lib';
import { MathExpression, Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { Series, Signal } from '../../alarms/series.ts';
import type { Seconds } from '../../core/duration.ts';

/** Gives the series of a group's mapping their dimension. */
export function withMapping(signal: Signal, EventSourceMappingUUID: string): Signal {
  const placed = (series: Series): Series =>
    series.ofMapping ? { ...series, dimensions: { EventSourceMappingUUID } } : series;
  if (!('expression' in signal)) return placed(signal);
  const using = Object.entries(signal.using).map(([id, series]) => [id, placed(series)]);
  return { ...signal, using: Object.fromEntries(using) };
}

export function toMetric(signal: Signal, seconds: Seconds, label?: string): Metric | MathExpression {
  const period = Duration.seconds(seconds);
  const plain = ({ dimensions, ofMapping: _, ...series }: Series, label?: string): Metric =>
    new Metric({ ...series, dimensionsMap: dimensions, period, label });
  if (!('expression' in signal)) return plain(signal, label);
  const usingMetrics = Object.fromEntries(Object.entries(signal.using).map(([id, series]) => [id, plain(series)]));
  return new MathExpression({ expression: signal.expression, usingMetrics, period, label });
}
