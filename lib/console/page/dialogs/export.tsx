import type { VNode } from 'preact';
import type { Selection } from '../../../core/ticket-selection.ts';
import { ActionForm } from '../components/action-form.tsx';
import { Dialog } from '../components/dialog.tsx';
import { download } from '../state/api.ts';
import { SelectionSummary } from './selection-summary.tsx';

export function ExportDialog({ selection, onClose }: { selection: Selection; onClose(): void }): VNode {
  return (
    <Dialog title="Export" onClose={onClose}>
      <ActionForm
        submit="Download"
        act={({ format }) => download(selection, format as 'ndjson' | 'csv')}
        onClose={onClose}
      >
        <SelectionSummary selection={selection} />
        <label class="field">
          Format
          <select name="format">
            <option value="ndjson">NDJSON, which splashdown invoke --messages reruns</option>
            <option value="csv">CSV, for a spreadsheet</option>
          </select>
        </label>
      </ActionForm>
    </Dialog>
  );
}
