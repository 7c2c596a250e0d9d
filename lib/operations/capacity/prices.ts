/** US dollars, on demand, for arm64, before any free tier. docs/capacity.md says how far they were checked. */
export const PRICES = {
  asOf: '2026-12-25',
  region: 'us-east-1',
  lambdaRequest: 0.2 / 1e6,
  lambdaGbSecond: 0.0000133334,
  sqsRequest: 0.4 / 1e6,
  sqsFifoRequest: 0.5 / 1e6,
  writeUnit: 0.625 / 1e6,
  readUnit: 0.125 / 1e6,
  tableGbMonth: 0.25,
  /** Point-in-time recovery, which a production stage has. */
  backupGbMonth: 0.2,
  /** Paid once, for each write unit a second above what a new table has. */
  warmWriteUnit: 0.00065,
  logGb: 0.5,
  metricMonth: 0.3,
  /** For each metric that the alarm reads. */
  alarmMonth: 0.1,
  fastAlarmMonth: 0.3,
  dashboardMonth: 3,
} as const;
