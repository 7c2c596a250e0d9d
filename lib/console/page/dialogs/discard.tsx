import type { VNode } from 'preact';
import type { Selection } from '../../../core/ticket-selection.ts';
import type { Count } from '../../../store/held/held-count.ts';
import { ActionForm } from '../components/action-form.tsx';
import { Dialog } from '../components/dialog.tsx';
import { Loaded } from '../components/loaded.tsx';
import { skippedLines } from '../components/skipped.tsx';
import { announce } from '../components/toast.tsx';
import { call } from '../state/api.ts';
import { useLoad } from '../state/use-load.ts';
import { plural } from '../wording.ts';
import { SelectionSummary } from './selection-summary.tsx';

const ACTIONS = {
  discard: {
    verb: 'Discard',
    done: 'Discarded',
    effect:
      'Their messages will not be handled, and any that are parked behind them go on. You can restore a ticket for 30 days.',
  },
  restore: { verb: 'Restore', done: 'Restored', effect: 'They become open tickets again. Nothing is replayed.' },
};

interface DiscardDialogProps {
  action: keyof typeof ACTIONS;
  selection: Selection;
  onChanged?(): void;
  onClose(): void;
}

/** Counts a filter's tickets, and shuts out those that come while the operator is deciding. */
async function pin(selection: Selection): Promise<Count & { selection: Selection }> {
  if ('tickets' in selection) return { selection, count: selection.tickets.length, capped: false };
  const { tickets, cursor } = await call('list', selection.filter, { limit: 1_000 });
  const filter = { ...selection.filter, until: (tickets[0]?.heldAt ?? 0) + 1 };
  return { selection: { filter }, count: tickets.length, capped: cursor !== undefined };
}

/** Discards, or undoes that. */
export function DiscardDialog({ action, selection, onChanged, onClose }: DiscardDialogProps): VNode {
  const { verb, done, effect } = ACTIONS[action];
  const pinned = useLoad(
    selection,
    () => pin(selection),
    () => undefined,
  );

  async function act({ note, confirmed }: Record<string, string>): Promise<void> {
    if (!pinned.data) return;
    const options = { note: note?.trim() || undefined, ...(confirmed && { confirmed: true }) };
    const { changed, skipped } = await call(action, pinned.data.selection, options);
    const lines = skippedLines(skipped);
    announce([`${done} ${plural(changed, 'ticket')}.`, ...lines].join('\n'), lines.length > 0 ? 'warn' : 'good');
    onChanged?.();
  }

  return (
    <Dialog title={verb} onClose={onClose}>
      <ActionForm
        submit={pinned.data ? `${verb} ${plural(pinned.data, 'ticket')}` : verb}
        danger={action === 'discard'}
        disabled={!pinned.data?.count}
        act={act}
        onClose={onClose}
      >
        <SelectionSummary selection={selection} />
        <Loaded load={pinned}>{() => <p class="muted">{effect}</p>}</Loaded>
        <label class="field">
          Why, for the history
          <input name="note" maxLength={500} autocomplete="off" />
        </label>
        {action === 'discard' && (
          <label class="choice">
            <input type="checkbox" name="confirmed" />
            Also where compensation has yet to run, which calls it off, or where steps are not compensated
          </label>
        )}
      </ActionForm>
    </Dialog>
  );
}
