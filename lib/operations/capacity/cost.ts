import { alarmsOf } from '../../alarms/alarms.ts';
import { METRICS, type MetricName } from '../../aws/emf.ts';
import { SHARDS } from '../../store/due.ts';
import type { GroupTopology } from '../../topology/group-topology.ts';
import { isMeasured } from '../../topology/measured-sites.ts';
import type { Topology } from '../../topology/topology.ts';
import { BYTES, messageUsage, type Workload } from './message-usage.ts';
import { PRICES } from './prices.ts';
import { BRIDGE_RUN_SECONDS, type SizedSettings, sum } from './sizing.ts';
import { batchAt, invocationSeconds, POLLERS } from './speeds.ts';

export interface CostLine {
  item: string;
  /** A month's amount, in `unit`. */
  quantity: number;
  unit: string;
  dollars: number;
}

const DAY_SECONDS = 86_400;
const MONTH_DAYS = 365 / 12;
const MONTH_MINUTES = MONTH_DAYS * 1_440;
const GB = 2 ** 30;
const SQS_CHUNK_BYTES = 64 * 1_024;
/** The queue's and the DLQ's pollers each finish three long polls a minute when nothing comes. */
const IDLE_POLLS = 2 * POLLERS * 3 * MONTH_MINUTES;
/** The supervisor reads a group's state, and counts its open and its replaying tickets. */
const SUPERVISOR_READS = (1 + 2 * SHARDS * 0.5) * MONTH_MINUTES;
/** In an ordered group it also looks for the oldest message in a line. */
const LINE_READS = SHARDS * 0.5 * MONTH_MINUTES;
/** What Lambda reports for an SQS mapping that has its event counts switched on. */
const MAPPING_METRICS = 5;
const BROKER_METRICS: MetricName[] = ['BrokerLag', 'BrokerLagAge', 'BrokerExpired'];
/** Of a group's lag on the broker: one run a minute stores it, and reads it at its start and twice after. */
const LAG_UNITS = { writes: MONTH_MINUTES, reads: 3 * MONTH_MINUTES };

export function monthlyCost(
  topology: Topology,
  workload: Workload,
  bridge: SizedSettings['bridge'],
  backups: boolean,
): CostLine[] {
  const groups = topology.groups.map((group) => monthOf(group, workload, isMeasured(topology, group)));
  const total = (field: keyof (typeof groups)[number]): number => sum(groups.map((group) => group[field]));
  const line = (item: string, quantity: number, unit: string, price: number): CostLine => ({
    item,
    quantity,
    unit,
    dollars: quantity * price,
  });
  const bridgeSeconds = bridge.shards * bridge.copies * MONTH_MINUTES * BRIDGE_RUN_SECONDS;
  const alarms = alarmsOf(topology);
  const alarmDollars = alarms.map(({ signal, period }) => {
    const read = 'using' in signal ? Object.keys(signal.using).length : 1;
    return read * (period < 60 ? PRICES.fastAlarmMonth : PRICES.alarmMonth);
  });

  return [
    line('Bridge', (bridgeSeconds * bridge.memory) / 1_024, 'GB-seconds', PRICES.lambdaGbSecond),
    line('Consumers', total('gbSeconds'), 'GB-seconds', PRICES.lambdaGbSecond),
    line('Invocations', total('invocations'), 'requests', PRICES.lambdaRequest),
    line('SQS', total('requests'), 'requests', PRICES.sqsRequest),
    line('SQS FIFO', total('fifoRequests'), 'requests', PRICES.sqsFifoRequest),
    line('State table writes', total('stateWrites'), 'units', PRICES.writeUnit),
    line('Business writes', total('businessWrites'), 'units', PRICES.writeUnit),
    line('State table reads', total('reads'), 'units', PRICES.readUnit),
    line(
      backups ? 'Markers, with backups' : 'Markers',
      total('markerGb'),
      'GB',
      PRICES.tableGbMonth + (backups ? PRICES.backupGbMonth : 0),
    ),
    line('Logs', total('logGb'), 'GB', PRICES.logGb),
    // At most: a metric is billed only for the hours in which it has a value.
    line('Metrics', total('series'), 'series', PRICES.metricMonth),
    {
      item: 'Alarms and dashboard',
      quantity: alarms.length,
      unit: 'alarms',
      dollars: sum(alarmDollars) + PRICES.dashboardMonth,
    },
  ].filter(({ quantity }) => quantity > 0);
}

type GroupMonth = Record<
  | 'gbSeconds'
  | 'invocations'
  | 'requests'
  | 'fifoRequests'
  | 'stateWrites'
  | 'businessWrites'
  | 'reads'
  | 'markerGb'
  | 'logGb'
  | 'series',
  number
>;

function monthOf(group: GroupTopology, workload: Workload, measured: boolean): GroupMonth {
  const messages = workload.daily * MONTH_DAYS;
  const rate = workload.daily / DAY_SECONDS;
  const usage = messageUsage(group, workload);
  const batch = batchAt(rate, group);
  const invocations = messages / batch;
  const requestsFor = (perCall: number): number =>
    (messages / perCall) * Math.ceil((perCall * (workload.bodyBytes + BYTES.envelope)) / SQS_CHUNK_BYTES);
  // The bridge sends what it has at once, whatever window the consumer has. A delete carries no bodies.
  const sent = batchAt(rate, { ...group, mapping: { ...group.mapping, batchSize: 10, batchWindow: 0 } });
  const received = Math.min(batch, 10);
  const requests = requestsFor(sent) + requestsFor(received) + messages / received + IDLE_POLLS;
  const logLines = messages * (group.publishes.length > 0 ? 2 : 1);
  const lag = measured ? LAG_UNITS : { writes: 0, reads: 0 };
  const unused = [...(group.ordered ? [] : ['LineAge']), ...(measured ? [] : BROKER_METRICS)];
  return {
    invocations,
    gbSeconds: (invocations * invocationSeconds(group, workload, batch) * group.function.memory) / 1_024,
    requests: group.queue.fifo ? 0 : requests,
    fifoRequests: group.queue.fifo ? requests : 0,
    stateWrites: messages * (usage.stateWrites + usage.indexWrites) + lag.writes,
    businessWrites: messages * usage.businessWrites,
    reads: messages * usage.reads + SUPERVISOR_READS + (group.ordered ? LINE_READS : 0) + lag.reads,
    markerGb: (rate * (group.markerRetention + group.queue.retention) * BYTES.marker) / GB,
    logGb: (logLines * BYTES.logLine + invocations * BYTES.invocationLog) / GB,
    series: Object.keys(METRICS).length - unused.length + MAPPING_METRICS,
  };
}
