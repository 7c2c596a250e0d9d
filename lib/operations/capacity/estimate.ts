import * as z from 'zod';
import { InputError } from '../../core/errors.ts';
import { settingsSchema } from '../../topology/settings.ts';
import { deriveTopology, type Topology } from '../../topology/topology.ts';
import { type CostLine, monthlyCost } from './cost.ts';
import type { Workload } from './message-usage.ts';
import { PRICES } from './prices.ts';
import { NEW_TABLE_WRITES, type Sizing, size, sum } from './sizing.ts';

export interface Estimate extends Sizing {
  workload: Workload;
  prices: { asOf: string; region: string };
  costs: CostLine[];
  monthlyDollars: number;
  /** For the warm throughput. */
  onceDollars: number;
}

export function estimate(topology: Topology, workload: Workload, production: boolean): Estimate {
  const average = workload.daily / 86_400;
  if (workload.peak < average) {
    throw new InputError(
      `--peak is ${workload.peak} a second, but --daily averages ${Math.ceil(average)}. Give at least that.`,
    );
  }
  if (topology.groups.length === 0) throw new InputError('The project has no consumer. Add one, or give --groups.');
  const sizing = size(topology, workload);
  const costs = monthlyCost(topology, workload, sizing.settings.bridge, production);
  const { stateTable, tables } = sizing.settings.warmThroughput;
  const warmed = [stateTable ?? [], Object.values(tables)].flat().map(({ writes }) => writes - NEW_TABLE_WRITES);
  return {
    workload,
    prices: { asOf: PRICES.asOf, region: PRICES.region },
    costs,
    monthlyDollars: sum(costs.map(({ dollars }) => dollars)),
    onceDollars: sum(warmed) * PRICES.warmWriteUnit,
    ...sizing,
  };
}

/** A production stage whose groups have every default and a table each, for an estimate before there is any code. */
export function plainTopology(groups: number): Topology {
  const numbers = Array.from({ length: groups }, (_, at) => at + 1);
  const settings = settingsSchema.parse({
    name: 'estimate',
    tables: Object.fromEntries(numbers.map((number) => [`table${number}`, { partitionKey: 'id' }])),
    stages: { prod: { brokers: { main: { endpoints: ['broker:8081'] } } } },
  });
  const routes = [{ tag: '*', schema: z.unknown(), key: String, handle: String }];
  const files = numbers.map((number) => ({
    file: `group${number}.ts`,
    consumer: { options: { group: `group${number}`, topic: 'TOPIC', uses: { [`table${number}`]: 'write' } }, routes },
  }));
  return deriveTopology(settings, 'prod', files);
}
