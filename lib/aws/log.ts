import type { Clock } from '../core/clock.ts';
import { logLine } from './log-line.ts';

export type LogFields = Record<string, unknown>;

/** Writes one JSON object per line. */
export interface Log {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
  /** A log whose every line also has these fields. */
  with(fields: LogFields): Log;
}

const LEVELS = ['DEBUG', 'INFO', 'WARN', 'ERROR'];

/** Lines below `LOG_LEVEL`, which is `INFO` unless it names another of `LEVELS`, are left out. */
export function createLog(write: (line: string) => void, clock: Clock): Log {
  const wanted = process.env.LOG_LEVEL?.trim().toUpperCase() || 'INFO';
  const known = LEVELS.includes(wanted);
  const least = LEVELS.indexOf(known ? wanted : 'INFO');
  const logWith = (shared: LogFields): Log => {
    const at = (level: string) => (message: string, fields?: LogFields) => {
      if (LEVELS.indexOf(level) < least) return;
      const line = { ...fields, ...shared, level, timestamp: new Date(clock.now()).toISOString(), message };
      write(logLine(line));
    };
    return {
      debug: at('DEBUG'),
      info: at('INFO'),
      warn: at('WARN'),
      error: at('ERROR'),
      with: (fields) => logWith({ ...shared, ...fields }),
    };
  };
  const log = logWith({});
  // Not an error, since a handler's own logger may read the same variable and have other levels.
  if (!known) log.warn(`LOG_LEVEL is ${wanted}, which is none of ${LEVELS.join(', ')}. INFO applies.`);
  return log;
}
