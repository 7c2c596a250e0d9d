import type { GroupTopology } from '../../topology/group-topology.ts';
import { messageUsage, type Workload } from './message-usage.ts';

/** Planning figures for AWS, where nothing has been measured. docs/capacity.md lists them. */
export const SPEEDS = {
  dynamoDbCallMs: 10,
  /** Splashdown's own work on a message, on a whole core. */
  consumerCpuMs: 1.5,
  bridgeCpuMs: 0.35,
  /** From one receive of the bridge to its next: receive, send, acknowledge. */
  bridgeRoundMs: 100,
  /** Without a batch window, a batch is taken to hold what arrives in this time. */
  gatherMs: 20,
  /** The share of a limit that the peak may use. */
  headroom: 0.7,
};

/** The memory with which a function has a whole core. Node uses no more than that one. */
export const CORE_MB = 1_769;

/** Lambda's pollers each gather a batch of their own. */
export const POLLERS = 5;

export function batchAt(rate: number, { mapping: { batchSize, batchWindow } }: GroupTopology): number {
  const seconds = Math.max(SPEEDS.gatherMs / 1_000, batchWindow / POLLERS);
  return Math.min(batchSize, Math.max(1, rate * seconds));
}

/** A batch's messages wait side by side, and share the function's part of a core. */
export function invocationSeconds(group: GroupTopology, workload: Workload, batch: number): number {
  const waiting = workload.handlerMs + messageUsage(group, workload).calls * SPEEDS.dynamoDbCallMs;
  return (waiting + (batch * SPEEDS.consumerCpuMs) / Math.min(1, group.function.memory / CORE_MB)) / 1_000;
}
