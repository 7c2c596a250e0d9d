import type { VNode } from 'preact';
import type { TicketRef } from '../../../core/ticket-selection.ts';
import { ActionForm } from '../components/action-form.tsx';
import { Dialog } from '../components/dialog.tsx';
import { call } from '../state/api.ts';

export function NoteDialog({ ticket, onClose }: { ticket: TicketRef; onClose(): void }): VNode {
  return (
    <Dialog title="Add a note" onClose={onClose}>
      <ActionForm submit="Add note" act={({ note = '' }) => call('annotate', ticket, note)} onClose={onClose}>
        <label class="field">
          What the next person should know
          <input name="note" required maxLength={500} autocomplete="off" />
        </label>
      </ActionForm>
    </Dialog>
  );
}
