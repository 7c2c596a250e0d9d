import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { TicketDetail } from '../../../operations/results.ts';
import { ActionForm } from '../components/action-form.tsx';
import { Dialog } from '../components/dialog.tsx';
import { announce } from '../components/toast.tsx';
import { call } from '../state/api.ts';
import { ReplayDialog } from './replay.tsx';

export function EditDialog({ ticket, onClose }: { ticket: TicketDetail; onClose(): void }): VNode {
  const [saved, setSaved] = useState(false);
  const ref = { group: ticket.group, id: ticket.id };
  if (saved) return <ReplayDialog single selection={{ tickets: [ref] }} onClose={onClose} />;

  const body = ticket.editedBody ?? ticket.body;
  async function save({ edited = '' }: Record<string, string>): Promise<void> {
    const { key } = await call('edit', ref, 'text' in body ? { text: edited } : { base64: edited });
    if (ticket.key === undefined || key === ticket.key)
      announce(`Saved. The schema accepts it, and its key is ${key}.`);
    else announce(`Saved. Its key was ${ticket.key}, and is now ${key}.`, 'warn');
  }

  return (
    <Dialog title="Edit and replay" wide onClose={onClose}>
      <ActionForm submit="Check and save" act={save} onDone={() => setSaved(true)} onClose={onClose}>
        <p class="muted">The consumer's schema checks the new body. The original is kept, and nothing is sent yet.</p>
        <label class="field">
          {'text' in body ? 'Body' : 'Body, in base64'}
          <textarea
            class="mono"
            name="edited"
            rows={14}
            spellcheck={false}
            defaultValue={'text' in body ? body.text : body.base64}
          />
        </label>
      </ActionForm>
    </Dialog>
  );
}
