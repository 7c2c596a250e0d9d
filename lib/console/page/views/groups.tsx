import type { VNode } from 'preact';
import type { Overview } from '../../console-api.ts';
import { DialogButton } from '../components/dialog-button.tsx';
import { Figure } from '../components/figure.tsx';
import { Heading } from '../components/heading.tsx';
import { Empty } from '../components/loaded.tsx';
import { Ago } from '../components/time.tsx';
import { PauseDialog, ResumeDialog } from '../dialogs/pause.tsx';
import { openTickets, useOverview } from '../state/overview.ts';
import { linkTo } from '../state/route.ts';
import { formatCount, plural } from '../wording.ts';
import { BrokerLagFigure, BrokerNotices } from './broker-lag.tsx';
import { ArrivalsChart, BacklogChart } from './group-charts.tsx';

type Group = Overview['groups'][number];

const STATES = {
  running: { label: 'running', tone: 'good' },
  paused: { label: 'paused', tone: 'warn' },
  'breaker-open': { label: 'breaker open', tone: 'bad' },
};

/** Coarse, so that rows do not jump about as counts change. */
function urgency({ state, open, expired }: Group): number {
  if (state === 'breaker-open' || expired) return 2;
  return state === 'paused' || open.count > 0 ? 1 : 0;
}

export function GroupsView(): VNode {
  const overview = useOverview();
  const { groups } = overview;
  const open = openTickets(overview);
  const stopped = groups.filter(({ state }) => state !== 'running').length;
  const tickets = open.count > 0 ? plural(open, 'open ticket') : 'No open tickets';
  const running = stopped > 0 ? `${stopped} of ${plural(groups.length, 'group')} stopped` : 'Every group is running';
  // Sites without name servers are named once, and not under each group.
  const unset = [
    ...new Set(groups.flatMap(({ brokerLag }) => (brokerLag?.failing === false ? brokerLag.reasons : []))),
  ];
  return (
    <>
      <Heading title="Groups" summary={groups.length > 0 && `${tickets}. ${running}.`} />
      {unset.length > 0 && <p class="muted">The lag on the broker is not fully known: {unset.join(' ')}</p>}
      {groups.length === 0 && <Empty title="No groups">Each file in functions/consumers/ makes one.</Empty>}
      {groups
        .toSorted((a, b) => urgency(b) - urgency(a))
        .map((group) => (
          <GroupRow key={group.group} status={group} />
        ))}
    </>
  );
}

function GroupRow({ status }: { status: Group }): VNode {
  const { group, state, since, by, reason, replaying, deadLetterQueue } = status;
  const { label, tone } = STATES[state];
  return (
    <section class="panel group" aria-label={group} data-row>
      <div>
        <h2>
          <a href={linkTo('errors', { group })}>{group}</a> <span class={`badge ${tone}`}>{label}</span>
        </h2>
        <small class="muted">
          {status.topics.join(', ')}
          {status.ordered && ' · ordered'}
          {replaying.count > 0 && (
            <>
              {' '}
              · <a href={linkTo('tickets', { group, status: 'replaying' })}>{formatCount(replaying)} replaying</a>
            </>
          )}
          {deadLetterQueue > 0 && ` · ${plural(deadLetterQueue, 'dead letter')} without a ticket yet`}
        </small>
      </div>
      <dl class="figures">
        <BrokerLagFigure lag={status.brokerLag} />
        <Figure label="Backlog" value={status.backlog} hint="Waiting in the queue, as SQS estimates it" />
        <Figure label="In flight" value={status.inFlight} hint="Being handled, or waiting for a retry" />
        <Figure label="Open tickets" value={status.open} tone="bad" href={linkTo('errors', { group })} />
        <Figure
          label="Parked"
          value={status.parked}
          tone="warn"
          href={linkTo('tickets', { group, status: 'parked' })}
        />
      </dl>
      <div class="charts">
        <BacklogChart samples={status.backlogs} />
        <ArrivalsChart group={group} any={status.open.count > 0} />
      </div>
      <div class="buttons">
        {status.pausable && state !== 'paused' && (
          <DialogButton shortcut="p" dialog={(close) => <PauseDialog status={status} onClose={close} />}>
            Pause
          </DialogButton>
        )}
        {state !== 'running' && (
          <DialogButton shortcut="u" dialog={(close) => <ResumeDialog status={status} onClose={close} />}>
            Resume
          </DialogButton>
        )}
      </div>
      {since !== undefined && (
        <p class={`notice ${tone}`}>
          <strong>
            {state === 'paused' ? `Paused by ${by}` : 'The breaker opened'} <Ago at={since} />.
          </strong>{' '}
          {reason}
        </p>
      )}
      <BrokerNotices lag={status.brokerLag} expired={status.expired} />
    </section>
  );
}
