import { inspect } from 'node:util';
import { type Estimate, estimate, plainTopology } from '../operations/capacity/estimate.ts';
import type { Workload } from '../operations/capacity/message-usage.ts';
import { chooseStage } from '../project/choose-stage.ts';
import { loadProject } from '../project/project.ts';
import { deriveTopology, SETTINGS_FILE, stageSettings } from '../topology/topology.ts';
import { colors, print, printJson, table } from './terminal.ts';

interface EstimateOptions extends Workload {
  groups?: number;
  stage?: string;
  json?: boolean;
}

const whole = (value: number): string => Math.round(value).toLocaleString('en-US');

export async function runEstimate({ groups, stage, json, ...workload }: EstimateOptions): Promise<void> {
  const result = groups ? estimate(plainTopology(groups), workload, true) : await estimateProject(stage, workload);
  if (json) printJson(result);
  else print([costText(result), ...sizingText(result)].join('\n\n'));
}

async function estimateProject(named: string | undefined, workload: Workload): Promise<Estimate> {
  const { settings, consumers } = await loadProject();
  const stage = chooseStage(settings, named);
  return estimate(deriveTopology(settings, stage, consumers), workload, stageSettings(settings, stage).production);
}

function costText({ costs, monthlyDollars, prices }: Estimate): string {
  const rows = costs.map(({ item, quantity, unit, dollars }) => [item, Math.ceil(quantity), unit, Math.round(dollars)]);
  return [
    `Prices of ${prices.region}, noted on ${prices.asOf}. Every group gets every message.\n`,
    table(['A MONTH', 'AMOUNT', '', 'USD'], [...rows, ['Total', '', '', Math.round(monthlyDollars)]]),
  ].join('\n');
}

function sizingText({ settings, quotas, limits, onceDollars, workload }: Estimate): string[] {
  const { shards, copies } = settings.bridge;
  const quotaRows = quotas.map(({ quota, usual, needed }) => [quota, usual, needed]);
  return [
    `For ${whole(workload.peak)} a second, the bridge starts ${shards * copies === 1 ? 'one run' : `${shards * copies} runs`} a minute. Add to the stage in ${SETTINGS_FILE}:`,
    Object.entries(settings)
      .map(([name, value]) => `${name}: ${inspect(value, { depth: null, breakLength: 100, compact: 2 })},`)
      .join('\n'),
    ...(onceDollars > 0 ? [`Warming the tables costs ${whole(onceDollars)} USD, once.`] : []),
    quotas.length > 0 ? table(['QUOTA TO RAISE', 'USUAL', 'NEEDED'], quotaRows) : 'The usual quotas are enough.',
    ...limits.map((limit) => colors.yellow(`Out of reach: ${limit}`)),
  ];
}
