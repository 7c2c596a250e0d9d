import { formatSeconds } from '../core/duration.ts';
import { KEY_STATES } from '../operations/reconcile/key-state.ts';
import { holdsUnreadMessages, reconcile } from '../operations/reconcile/reconcile.ts';
import { count, type KeyJob, type KeyJobOptions, openKeyJob, summary, warn, zeros } from './key-file-job.ts';
import { note } from './terminal.ts';

export async function runReconcile(
  group: string,
  file: string,
  options: KeyJobOptions & { all?: boolean },
): Promise<void> {
  const job = await openKeyJob(group, file, options);
  const { stage, scope, keys, bar } = job;
  const counts = zeros(KEY_STATES);
  let [checked, expired, firstMissing] = [0, 0, false];
  // Until the last key proves done: a reader that leaves early, such as `head`, ends the process.
  process.exitCode = 1;
  try {
    for await (const verdicts of reconcile(stage, scope, keys)) {
      for (const verdict of verdicts) {
        counts[verdict.state]++;
        if (verdict.expired) expired++;
        if (checked++ === 0) firstMissing = verdict.state === 'missing';
      }
      await job.list(
        verdicts.filter(({ state }) => options.all || state !== 'done'),
        ({ state, key, line, ticket, detail }) => [state, key, `line ${line}`, ticket && `ticket ${ticket}`, detail],
      );
      bar.update(`Checked ${count(checked)} of ${count(keys.total)} keys: ${count(checked - counts.done)} gaps`);
    }
  } finally {
    bar.end();
    await keys.close();
    if (checked < keys.total) note(`Stopped after ${count(checked)} of ${count(keys.total)} keys.`);
  }

  note(summary(job, counts));
  if (expired > 0)
    warn(`The marker has expired for ${count(expired)} of the done keys. Another message would be handled again.`);
  if (counts.missing > 0) await explainMissing(job);
  if (firstMissing && options.column === undefined && /^\D+$/.test(keys.first.key)) {
    warn(`If line ${keys.first.line} is a header, add --column "${keys.first.key}".`);
  }
  if (counts.done === keys.total) process.exitCode = 0;
}

async function explainMissing({ stage, scope }: KeyJob): Promise<void> {
  const oldest = new Date(stage.stores.clock.now() - scope.retention * 1_000).toISOString();
  warn(
    `Markers expire after ${formatSeconds(scope.retention)}, so a key that was handled before ${oldest} reads as missing. So does one whose message is still queued.`,
  );
  if (await holdsUnreadMessages(stage, scope)) {
    warn(`${scope.group} has tickets or parked messages whose key is unknown. A missing key may be among them.`);
  }
}
