import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ReplayRequest } from '../../../core/replay-run.ts';
import type { Selection } from '../../../core/ticket-selection.ts';
import type { ReplayPlan } from '../../../operations/results.ts';
import { ActionForm } from '../components/action-form.tsx';
import { Dialog } from '../components/dialog.tsx';
import { Loaded } from '../components/loaded.tsx';
import { SkippedNotice } from '../components/skipped.tsx';
import { call } from '../state/api.ts';
import { goTo } from '../state/route.ts';
import { useLoad } from '../state/use-load.ts';
import { formatNumber, nameOf, plural } from '../wording.ts';
import { SelectionSummary } from './selection-summary.tsx';

const TRIAL = 5;
/** A dry run reads each ticket, and a flood must not keep the dialog waiting. */
const DRY_RUN_LIMIT = 1_000;

interface ReplayDialogProps {
  selection: Selection;
  /** What an earlier run used. */
  defaults?: Pick<ReplayRequest, 'to' | 'rate'>;
  /** For one ticket, from its own view, which then shows the result. */
  single?: boolean;
  onClose(): void;
}

/** Always shows a dry run of what its button would send. */
export function ReplayDialog({ selection, defaults, single, onClose }: ReplayDialogProps): VNode {
  const [request, setRequest] = useState<ReplayRequest>({ selection, to: defaults?.to, rate: defaults?.rate });
  const change = (changes: Partial<ReplayRequest>): void => setRequest((old) => ({ ...old, ...changes }));
  const dryRun = { ...request, rate: undefined, count: Math.min(request.count ?? DRY_RUN_LIMIT, DRY_RUN_LIMIT) };
  const plan = useLoad(
    dryRun,
    () => call('planReplay', dryRun),
    () => undefined,
  );
  const count = plan.data?.count ?? 0;
  const capped = count === DRY_RUN_LIMIT && request.count !== count;

  async function start({ trial }: Record<string, string>): Promise<void> {
    const id = await call('startReplay', trial ? { ...request, count: TRIAL } : request);
    if (!single) goTo('replays', { id });
  }

  return (
    <Dialog title="Replay" onClose={onClose}>
      <ActionForm
        submit={count > 0 ? `Replay ${plural({ count, capped }, 'ticket')}` : 'Replay'}
        disabled={count === 0}
        act={start}
        onClose={onClose}
        more={
          count > TRIAL &&
          request.count === undefined && (
            <button type="submit" name="trial" value="yes">
              Try five first
            </button>
          )
        }
      >
        {!single && <SelectionSummary selection={selection} />}

        {!single && (
          <div class="fields">
            <NumberField label="At most" empty="All" value={request.count} set={(count) => change({ count })} />
            <NumberField label="Tickets a second" empty="50" value={request.rate} set={(rate) => change({ rate })} />
          </div>
        )}
        <label class="choice">
          <input
            type="checkbox"
            checked={request.to === 'topic'}
            onChange={({ currentTarget }) => change({ to: currentTarget.checked ? 'topic' : 'group' })}
          />
          Publish to the original topic too, so that every subscriber gets it again
        </label>
        <Loaded load={plan}>{(data) => <DryRun plan={data} capped={capped} />}</Loaded>
        {(request.confirmed || capped || Boolean(plan.data?.unconfirmed)) && (
          <label class="choice">
            <input
              type="checkbox"
              checked={request.confirmed}
              onChange={({ currentTarget }) => change({ confirmed: currentTarget.checked })}
            />
            I know the risk: also replay what needs confirming
          </label>
        )}
      </ActionForm>
    </Dialog>
  );
}

function DryRun({ plan: { count, sample, skipped, stopped }, capped }: { plan: ReplayPlan; capped: boolean }): VNode {
  return (
    <>
      <div class="notice busy" role="status">
        <strong>Dry run: {count > 0 ? plural({ count, capped }, 'ticket') : 'nothing'} would be sent.</strong>
        <p class="mono muted clamp">
          {sample.map(nameOf).join(', ')}
          {count > sample.length && ', …'}
        </p>{' '}
        {capped && <p>It checked the first {formatNumber(count)}. The replay checks each ticket in the same way.</p>}
      </div>
      <SkippedNotice skipped={skipped} />
      {stopped.map(({ group, state }) => (
        <p key={group} class="notice warn">
          {state === 'paused' ? `${group} is paused` : `The breaker of ${group} is open`}, so its replays will wait
          until it runs again.
        </p>
      ))}
    </>
  );
}

interface NumberFieldProps {
  label: string;
  /** What no value means. */
  empty: string;
  value?: number;
  set(value?: number): void;
}

function NumberField({ label, empty, value, set }: NumberFieldProps): VNode {
  const [initial] = useState(value);
  return (
    <label class="field">
      {label}
      <input
        type="number"
        min={0}
        step="any"
        placeholder={empty}
        defaultValue={initial}
        onInput={({ currentTarget }) => set(currentTarget.value === '' ? undefined : currentTarget.valueAsNumber)}
      />
    </label>
  );
}
