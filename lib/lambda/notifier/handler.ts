import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { alarmsOf } from '../../alarms/alarms.ts';
import { alertQueueName, NOTIFIER_CONCURRENCY } from '../../alarms/alert-queue.ts';
import { createLog } from '../../aws/log.ts';
import type { Platform } from '../../aws/platform.ts';
import { digest } from '../../core/digest.ts';
import { MINUTE_MS } from '../../core/duration.ts';
import type { Channel } from '../../topology/monitoring-settings.ts';
import type { Topology } from '../../topology/topology.ts';
import { type Alert, readAlert } from './alert.ts';
import { alertText, bundled } from './alert-text.ts';
import { deliver } from './deliver.ts';
import { createEvidenceFinder, SEARCHES } from './evidence.ts';

/** DingTalk and WeCom take 20, and DingTalk shuts a robot out for ten minutes if it posts more. */
const POSTS_A_MINUTE = 16;
/** Each of a channel's invocations rests this long after a post. Meanwhile a storm gathers in the queue. */
const REST_MS = (NOTIFIER_CONCURRENCY * MINUTE_MS) / POSTS_A_MINUTE;

/** Turns a batch from one channel's queue into one post. What the channel does not take stays in the queue. */
export function createNotifierHandler(
  topology: Topology,
  platform: Platform,
): (event: SQSEvent) => Promise<SQSBatchResponse> {
  const { prefix, monitoring } = topology;
  const log = createLog(platform.write, platform.clock);
  const alarms = new Map(alarmsOf(topology).map((alarm) => [alarm.name, alarm]));
  const findEvidence = createEvidenceFinder(platform, log);

  function channelOf([record]: SQSRecord[]): [name: string, channel: Channel] {
    const found = Object.entries(monitoring.channels).find(([name]) =>
      record?.eventSourceARN.endsWith(`:${alertQueueName(prefix, name)}`),
    );
    if (!found) throw new Error(`${record?.eventSourceARN} is not the queue of any channel.`);
    return found;
  }

  async function addEvidence(alert: Alert): Promise<void> {
    const alarm = alert.state === 'firing' && alarms.get(alert.alarm ?? '');
    if (alarm) Object.assign(alert, await findEvidence(alarm, Date.parse(alert.at)));
  }

  return async ({ Records }) => {
    const [name, channel] = channelOf(Records);
    const alerts = Records.flatMap(
      ({ body, attributes }) => readAlert(body, alarms, Number(attributes.SentTimestamp)) ?? [],
    ).filter((alert) => wants(channel, alert));
    if (alerts.length === 0) return { batchItemFailures: [] };

    await Promise.all(
      bundled(alerts)
        .slice(0, SEARCHES)
        .map(([first]) => addEvidence(first)),
    );
    const id = digest(Records.map(({ messageId }) => messageId).sort());
    const undelivered = await deliver(platform, channel, {
      id,
      stack: prefix,
      text: alertText(topology, alerts),
      alerts,
    });
    await platform.clock.sleep(REST_MS);
    if (!undelivered) {
      log.info('Alerts sent', { channel: name, alerts: alerts.length });
      return { batchItemFailures: [] };
    }
    const error = { name: 'Undelivered', message: `Channel ${name}: ${undelivered.problem}` };
    log.error('Alerts were not delivered, and will be sent again', { channel: name, alerts: alerts.length, error });
    return { batchItemFailures: Records.map(({ messageId }) => ({ itemIdentifier: messageId })) };
  };
}

function wants({ priority, groups }: Channel, alert: Alert): boolean {
  return alert.priority <= priority && (!groups || alert.group === undefined || groups.includes(alert.group));
}
