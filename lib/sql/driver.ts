import type { Effect } from './sql-text.ts';

/** A row of the guard's table. All three are ASCII, so no character set can change them. */
export type GuardRow = [group: string, idempotencyKey: string, readableKey: string];

/** A row's primary key, as one text. */
export const rowId = ([group, idempotencyKey]: unknown[]): string => `${group} ${idempotencyKey}`;

/**
 * Asked before each of the work's statements is sent. It gives the error to fail the statement with, or else what to
 * call when the server has answered.
 */
export type Admit = (sql: string, effect: Effect) => Error | ((error?: unknown) => void);

/** A connection that is checked out of the user's pool. */
export interface Session<Connection> {
  /** The connection as the work gets it: nothing is sent without `admit`, and it cannot go back to the pool. */
  lend(admit: Admit): Connection;
  begin(): Promise<unknown>;
  /** Sets the savepoint `splashdown`. */
  beginWork(): Promise<unknown>;
  /** What tells its transaction from all others on the server. */
  transaction(): unknown[];
  /** Ends the transaction of another session, if that is still open. Either way it asks the server. */
  end(transaction: unknown[]): Promise<unknown>;
  run(statement: string): Promise<unknown>;
  /**
   * A transaction's first write. Inserts the rows and the notes that are missing, and gives those of the rows. It waits
   * for a transaction that is inserting one of them.
   */
  record(rows: GuardRow[], notes: GuardRow[]): Promise<GuardRow[]>;
  /** Inserts those that are missing. */
  insert(rows: GuardRow[]): Promise<unknown>;
  /** The rows that these groups have for these keys, each as its `rowId`. */
  find(groups: readonly string[], keys: string[]): Promise<Set<string>>;
  /** Throws unless the server committed. */
  commit(): Promise<unknown>;
  /** False if a write stays, because its table has no transactions. */
  rollBack(): Promise<boolean>;
  /** Throws if the connection is lost. It leaves the transaction open, even a doomed one. */
  ping(): Promise<unknown>;
  /** Returns the connection to the pool as it was found. */
  release(): Promise<void>;
  /** Closes the connection. The server rolls back what is open, once it notices. */
  destroy(): void;
}

/** What differs between databases. */
export interface Driver<Connection> {
  name: string;
  /** The name under which its DDL is exported. */
  ddl: string;
  connect(): Promise<Session<Connection>>;
  /**
   * What an error says whether or not the connection survived it. `read-only` is a server that stopped taking writes
   * in the middle of a transaction, as a former primary does. `storage` is a disk that is full or fails.
   */
  diagnose(error: unknown): 'no-table' | 'read-only' | 'storage' | 'too-large' | 'deadlock' | undefined;
  /** The pool, which outlives a guard that is made anew for each message. */
  pool: object;
  pruning: {
    select(statement: string): Promise<unknown[][]>;
    /** The group, key and time of the rows from a time on, oldest first, that are this old and have no `#open` note. */
    oldRows(seconds: number, from: string, limit: number): Promise<unknown[][]>;
    /** Deletes these groups' rows for these keys, of any age unless one is given, and says how many. */
    remove(groups: string[], keys: string[], seconds?: number): Promise<number>;
  };
}

/** The object with some methods replaced. Its other methods call the replacements too. */
export function overriding<Target extends object>(target: Target, methods: Record<string, unknown>): Target {
  return new Proxy(target, {
    get: (_, name) => Reflect.get(Object.hasOwn(methods, name) ? methods : target, name),
  });
}
