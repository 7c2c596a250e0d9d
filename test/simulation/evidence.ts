/** What is wrong with a message, if anything. */
export const FATES = [
  'fine',
  'flaky', // fails twice
  'bug', // fails until the code is fixed
  'later', // asks four times to be retried 11 hours later
  'garbled', // its schema refuses it, until an operator edits it
  'junk', // fails for good, and an operator discards it
  'poison', // fails for good
  'hangs', // runs into the timeout
  'crashes', // kills the process in its handler
  'undecodable', // kills the process in `decode`
  'unreachable', // always throws an outage error
  'refused', // its own condition fails, which is permanent
  'needless', // its own condition fails, which means that nothing is left to do
] as const;

/** A message's body. `lane` is its order key. */
export interface Work {
  key: string;
  fate: (typeof FATES)[number];
  lane?: string;
  cents?: number;
}

/** A message as one group is to get it. */
export interface Sent extends Work {
  group: string;
  tag: string;
  messageId: string;
  at: number;
}

/** One call of a handler to the outside world, on the true clock. */
export interface OutsideCall {
  group: string;
  key: string;
  idempotencyKey: string;
  /** When its invocation's time is up. */
  deadline: number;
  from: number;
  until?: number;
}

/** A run that may spend an attempt. An `accident` is a fault of the process that nothing can tell from the message's. */
export interface Charge {
  group: string;
  key: string;
  cause: 'own failure' | 'permanent' | 'accident';
}

/** A time of faults, an outage or a pause. Without a group, it is every group's. */
export interface Trouble {
  group?: string;
  from: number;
  until: number;
}

/** The error of an outage that must spend no attempt. */
export const OUTAGE = 'the dependency is down';

/** What the producers, the handlers and the faults note as the story goes. */
export function createDiary() {
  return {
    /** By group. */
    policies: {} as Record<string, { attempts: number; compensates: boolean }>,
    /** In order, copies included. */
    sent: [] as Sent[],
    calls: [] as OutsideCall[],
    charges: [] as Charge[],
    troubles: [] as Trouble[],
    /** The keys that invocation middleware wrote elsewhere. */
    exported: [] as string[],
    /** The keys whose tickets an operator set out to discard. */
    discarded: [] as string[],
  };
}

export type Diary = ReturnType<typeof createDiary>;

/** All that the checker may know. */
export interface Evidence extends Diary {
  now: number;
  /** The rows of the table `effects`. `times` says when each entry's run was. */
  effects: { id: string; entries?: string[]; times?: number[] }[];
  /** The state table's items. */
  // biome-ignore lint/suspicious/noExplicitAny: read as stored, not through the product's types
  items: any[];
  /** Messages that the broker or a queue still holds. */
  undelivered: number;
}
