import type { GroupTopology } from '../../topology/group-topology.ts';

/** What a team expects. Every group is taken to get every message, and to succeed at the first attempt. */
export interface Workload {
  daily: number;
  /** Messages a second. */
  peak: number;
  bodyBytes: number;
  handlerMs: number;
  /** Items of up to 1 KiB that a handler writes through `tx`. */
  writes: number;
}

/** What one message takes in one group. A test compares the units and the sizes with a run of the real code. */
export interface MessageUsage {
  /** DynamoDB calls that follow one another in the consumer. */
  calls: number;
  stateWrites: number;
  /** The outbox row's way in and out of an index. No index holds a marker. */
  indexWrites: number;
  businessWrites: number;
  reads: number;
}

export const BYTES = {
  /** What an envelope adds to a body. */
  envelope: 400,
  /** With DynamoDB's own 100 for each item. */
  marker: 550,
  /** What an outbox row adds to a body. */
  outboxRow: 500,
  logLine: 250,
  /** An invocation's line of metrics, and Lambda's own three lines. */
  invocationLog: 700,
};

/** A group that lists `publishes` is taken to publish one message, as large as the one that it got. */
export function messageUsage(
  { idempotency, ordered, publishes }: GroupTopology,
  { writes, bodyBytes }: Workload,
): MessageUsage {
  const rowUnits = publishes.length > 0 ? Math.ceil((bodyBytes + BYTES.outboxRow) / 1_024) : 0;
  // A transaction bills each of its items double. A marker alone goes without one.
  const commit = writes + rowUnits > 0 ? 2 * (1 + rowUnits) : 1;
  const claim = idempotency === 'claim' ? 1 : 0;
  const gate = ordered ? 2 : 0;
  // The relay reads the row, leases it and deletes it.
  const relay = 2 * rowUnits;
  return {
    calls: claim + gate + 1,
    stateWrites: claim + gate + commit + relay,
    indexWrites: rowUnits > 0 ? 2 : 0,
    businessWrites: 2 * writes,
    reads: Math.ceil(rowUnits / 4),
  };
}
