import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Count } from '../../../store/held/held-count.ts';
import type { WatchedRun } from '../../replay-runner.ts';
import { DialogButton } from '../components/dialog-button.tsx';
import { Figure } from '../components/figure.tsx';
import { SkippedNotice } from '../components/skipped.tsx';
import { Ago } from '../components/time.tsx';
import { announce } from '../components/toast.tsx';
import { ReplayDialog } from '../dialogs/replay.tsx';
import { SelectionSummary } from '../dialogs/selection-summary.tsx';
import { call } from '../state/api.ts';
import { linkTo } from '../state/route.ts';
import { refresh } from '../state/use-load.ts';
import type { Tone } from '../wording.ts';

function verdict({ phase, driver, sent, resolved, reopened }: WatchedRun): [string, Tone] {
  if (driver) return [phase === 'sending' ? 'Sending' : 'Waiting for results', 'busy'];
  if (phase === 'sending') return ['Stopped before the end', 'warn'];
  if (sent === 0) return ['Nothing was sent', 'quiet'];
  if (reopened > 0) return [reopened === sent ? 'All failed again' : 'Some failed again', 'bad'];
  return resolved === sent ? ['All resolved', 'good'] : ['Sent, with results still out', 'warn'];
}

interface ReplayCardProps {
  run: WatchedRun;
  /** The page's link names it. */
  linked: boolean;
  /** The open tickets that its filter matches now. */
  left?: Count;
}

/** Roughly, for the bar: a run does not count its tickets beforehand. */
function unsent({ phase, request: { selection, count }, sent, reopened }: WatchedRun, left?: Count): number {
  if (phase !== 'sending') return 0;
  const matching = 'tickets' in selection ? selection.tickets.length - sent : left && left.count - reopened;
  return Math.max(1, Math.min(matching ?? sent, (count ?? Number.POSITIVE_INFINITY) - sent));
}

export function ReplayCard({ run, linked, left }: ReplayCardProps): VNode {
  const { id, request, driver, phase, sent, resolved, reopened } = run;
  const { selection, count } = request;
  const [title, tone] = verdict(run);
  const group = 'filter' in selection ? selection.filter.group : undefined;
  const unknown = sent - resolved - reopened;
  const steer = (action: 'stopReplay' | 'resumeReplay') => () =>
    call(action, id).then(refresh, ({ message }) => announce(message, 'bad'));
  // The counts in the top bar follow at once.
  useEffect(() => (driver ? refresh : undefined), [driver]);
  return (
    <section class="panel card replay" aria-label="Replay" aria-current={linked} data-row>
      <div class="spread">
        <div>
          <h2 class={tone}>
            <a href={linkTo('replays', { id })}>{title}</a>
          </h2>
          <SelectionSummary selection={selection} />
          <small class="muted">
            {run.by}, <Ago at={run.startedAt} />, to the {request.to ?? 'group'}
            {count !== undefined && `, at most ${count}`}
            {driver === 'elsewhere' && ', run from another terminal or console'}
          </small>
        </div>
        <div class="buttons">
          {driver === 'here' && phase === 'sending' && (
            <button type="button" onClick={steer('stopReplay')}>
              Stop
            </button>
          )}
          {!driver && (phase !== 'finished' || unknown > 0) && (
            <button type="button" onClick={steer('resumeReplay')}>
              {phase === 'sending' ? 'Resume' : 'Check again'}
            </button>
          )}
          {phase !== 'sending' && sent === count && left?.count !== 0 && (
            <DialogButton
              primary={linked && resolved === sent}
              shortcut="r"
              dialog={(close) => <ReplayDialog selection={selection} defaults={request} onClose={close} />}
            >
              Replay the rest
            </DialogButton>
          )}
        </div>
      </div>
      <div class="progress" aria-hidden>
        <span class="good" style={{ flexGrow: resolved }} />
        <span class="bad" style={{ flexGrow: reopened }} />
        <span class="busy" style={{ flexGrow: unknown }} />
        <span style={{ flexGrow: unsent(run, left) }} />
      </div>
      <dl class="figures">
        <Figure label="Sent" value={sent} />
        <Figure label="Resolved" value={resolved} tone="good" href={linkTo('tickets', { group, status: 'resolved' })} />
        <Figure label="Failed again" value={reopened} tone="bad" href={linkTo('errors', { group })} />
        <Figure
          label="No result yet"
          value={unknown}
          tone="busy"
          href={linkTo('tickets', { group, status: 'replaying' })}
        />
        {left && <Figure label="Open now" value={left} hint="Open tickets that match it" />}
      </dl>
      <SkippedNotice skipped={run.skipped} />
      {run.error && <p class="notice bad">It broke off: {run.error}</p>}
    </section>
  );
}
