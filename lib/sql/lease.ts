import { setImmediate as nextTurn } from 'node:timers/promises';
import { clip } from '../core/error-report.ts';
import { Unwritable } from '../core/errors.ts';
import { catchingStrays } from '../core/stray-rejections.ts';
import type { Admit } from './driver.ts';

/**
 * The work's use of a connection.
 *
 *   open ── the work returns ──▶ returned ── seal() ──▶ sealed
 *     └──────── a fault, or end() ────┴──▶ failed
 *
 * Only an open lease sends statements. One that comes after the work has returned is a fault, which stops the commit.
 * Once the lease is sealed that is too late, and the statement is reported as lost.
 */
export interface Lease {
  admit: Admit;
  /** Runs the work, and throws if any of it failed or was left behind. */
  run(work: () => unknown): Promise<void>;
  /** Called just before COMMIT is sent. Throws if there has been a fault. */
  seal(): void;
  /** Called when nothing is going to be committed. */
  end(): void;
  /** If the transaction has ended, whether that was the server rolling it back over an error. */
  explainsEnd(): boolean;
  /** Whether one of the work's statements has had no answer. */
  isWaiting(): boolean;
}

interface LeaseOptions {
  /** The guard's method, as errors name it. */
  method: string;
  isDeadlock(error: unknown): boolean;
  /** Called once, before the first statement that may commit by itself. What it sends goes ahead of that. */
  beforeUnknown(): Promise<unknown>;
  onLost(error: Error): void;
}

export function createLease({ method, isDeadlock, beforeUnknown, onLost }: LeaseOptions): Lease {
  let state: 'open' | 'returned' | 'sealed' | 'failed' = 'open';
  let fault: { error: unknown } | undefined;
  let warned: Promise<unknown> | undefined;
  let explained = false;
  const running = new Set<{ sql: string }>();

  function fail<Fault>(error: Fault): Fault {
    if (state !== 'sealed') state = 'failed';
    fault ??= { error };
    return error;
  }
  /** On MySQL the transaction would go on without a branch that failed. The consumer hears of it too. */
  function onStray(error: unknown): boolean {
    fail(error);
    return false;
  }
  function check(): void {
    if (fault) throw fault.error;
  }

  function whyNotSend(sql: string, ends: boolean): Error | undefined {
    if (state === 'failed') return new Error(`${quote(sql)} was not sent, since the work inside ${method} has failed.`);
    if (state === 'returned') return fail(notAwaited(method, sql));
    if (state === 'open') return ends ? fail(wouldEnd(method, sql)) : undefined;
    const lost = new Unwritable(
      `${quote(sql)} came after ${method} had committed the rest of the work, and was not sent. Await every statement.`,
    );
    onLost(lost);
    return lost;
  }

  return {
    admit(sql, effect) {
      const refused = whyNotSend(sql, effect === 'ends');
      if (refused) return refused;
      if (effect === 'unknown') warned ??= beforeUnknown().catch(fail);
      const statement = { sql };
      running.add(statement);
      return (error) => {
        if (!running.delete(statement)) return;
        if (effect === 'unknown') explained = false;
        // Some settings make other errors end a transaction too, but after a procedure that is not the likely cause.
        if (error && (!warned || isDeadlock(error))) explained = true;
      };
    },
    run: (work) =>
      catchingStrays(onStray, async () => {
        try {
          await work();
          // Waiting for it would not do: nothing shows whether its branch has more statements to come.
          for (const { sql } of running) fail(notAwaited(method, sql));
          if (state === 'open') state = 'returned';
        } catch (error) {
          // The work's own error comes first, unless it only follows from a statement that was refused.
          if (!(fault?.error instanceof Unwritable)) fault = undefined;
          fail(error);
        }
        // Node reports a rejection that nobody handles at the end of the turn.
        await nextTurn();
        check();
      }),
    seal() {
      check();
      state = 'sealed';
    },
    end() {
      state = 'failed';
    },
    explainsEnd: () => explained,
    isWaiting: () => running.size > 0,
  };
}

const quote = (sql: string): string => `"${clip(sql.trim().slice(0, 1_000).replace(/\s+/g, ' '), 120)}"`;

function notAwaited(method: string, sql: string): Unwritable {
  return new Unwritable(
    `The work inside ${method} returned before ${quote(sql)} had run, so nothing was written. Await every statement, and use for…of instead of forEach(async …).`,
  );
}

function wouldEnd(method: string, sql: string): Unwritable {
  return new Unwritable(
    `${quote(sql)} would end the transaction of ${method}, so it was not sent and nothing was written. Remove it from the work. Savepoints are fine.`,
  );
}
