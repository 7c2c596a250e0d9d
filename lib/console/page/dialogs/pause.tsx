import type { VNode } from 'preact';
import type { GroupStatus } from '../../../operations/results.ts';
import { ActionForm } from '../components/action-form.tsx';
import { Dialog } from '../components/dialog.tsx';
import { Loaded } from '../components/loaded.tsx';
import { Timeline } from '../components/timeline.tsx';
import { call } from '../state/api.ts';
import { useLoad } from '../state/use-load.ts';

interface PauseDialogProps {
  status: GroupStatus;
  onClose(): void;
}

export function PauseDialog({ status: { group }, onClose }: PauseDialogProps): VNode {
  return (
    <Dialog title={`Pause ${group}`} onClose={onClose}>
      <ActionForm submit="Pause" act={({ reason = '' }) => call('pause', group, reason)} onClose={onClose}>
        <p>
          Within seconds it stops handling messages, until someone resumes it. Messages wait in its queue, for up to 14
          days, and spend no attempts.
        </p>
        <label class="field">
          Why, for whoever finds it paused
          <input name="reason" maxLength={300} autocomplete="off" />
        </label>
        <GroupHistory group={group} />
      </ActionForm>
    </Dialog>
  );
}

export function ResumeDialog({ status: { group, state }, onClose }: PauseDialogProps): VNode {
  return (
    <Dialog title={`Resume ${group}`} onClose={onClose}>
      <ActionForm submit="Resume" act={() => call('resume', group)} onClose={onClose}>
        <p>
          It ramps up over a few minutes, so that the backlog does not come all at once.{' '}
          {state === 'breaker-open' && 'This closes the breaker, which would close by itself once the fault is over.'}
        </p>
        <GroupHistory group={group} />
      </ActionForm>
    </Dialog>
  );
}

function GroupHistory({ group }: { group: string }): VNode {
  const history = useLoad(
    group,
    () => call('groupHistory', group),
    () => undefined,
  );
  return (
    <Loaded load={history}>
      {(entries) =>
        entries.length > 0 && (
          <details>
            <summary>Earlier pauses and resumes</summary>
            <Timeline entries={entries.map(({ at, action, by, note }) => ({ at, event: action, by, detail: note }))} />
          </details>
        )
      }
    </Loaded>
  );
}
