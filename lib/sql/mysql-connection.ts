import { EventEmitter } from 'node:events';
import { Readable } from 'node:stream';
import type { PoolConnection } from 'mysql2/promise';
import { type Admit, overriding } from './driver.ts';
import { mysqlEffect, withExactArithmetic } from './mysql-text.ts';
import type { Effect } from './sql-text.ts';

type Callback = (error: unknown, ...results: unknown[]) => void;
type Method = (...parameters: unknown[]) => EventEmitter;
type Statement = string | { sql: string; values?: unknown };

/** The connection with callbacks, through which the one with promises sends everything. */
type Inner = Record<'query' | 'execute' | 'prepare', Method> & { promise(): PoolConnection };

const textOf = (statement: Statement): string => (typeof statement === 'string' ? statement : statement.sql);

/** Watches the inner connection, since query builders reach for it as `connection.connection`. */
export function lendMysql(connection: PoolConnection, admit: Admit): PoolConnection {
  const inner = connection.connection as unknown as Inner;

  function send(sql: string, effect: Effect, parameters: unknown[], method: Method): EventEmitter {
    const callback = parameters.find((parameter) => typeof parameter === 'function') as Callback | undefined;
    const rest = parameters.filter((parameter) => parameter !== callback);
    const answered = admit(sql, effect);
    if (answered instanceof Error) return refused(answered, callback);
    const tell: Callback = (error, ...results) => {
      answered(error);
      callback?.(error, ...results);
    };
    try {
      if (callback) return method(...rest, tell);
      return method(...rest)
        .once('error', answered)
        .once('end', () => answered());
    } catch (error) {
      answered(error);
      throw error;
    }
  }

  const sending =
    (name: 'query' | 'execute') =>
    (statement: Statement, ...rest: unknown[]): EventEmitter => {
      const sql = textOf(statement);
      const own = typeof statement === 'string' ? undefined : statement.values;
      const given = typeof rest[0] === 'function' ? undefined : rest[0];
      const exact = withExactArithmetic(sql, name === 'execute' ? (own ?? given) : (given ?? own), name === 'execute');
      const sent = exact === sql ? statement : { ...(typeof statement === 'string' ? {} : statement), sql: exact };
      return send(sql, mysqlEffect(sql), rest, (...parameters) => inner[name](sent, ...parameters));
    };
  const execute = sending('execute');

  function prepare(statement: Statement, callback: Callback): EventEmitter {
    // Its text depends on the values, so it is run as `execute` runs it, from the connection's own cache.
    const watched: Callback = (error, prepared) =>
      callback(error, prepared && overriding(prepared, { execute: execute.bind(null, statement) }));
    return send(textOf(statement), 'stays', [watched], (tell) => inner.prepare(statement, tell));
  }

  const ending = ['reset', 'changeUser', 'end', 'close', 'destroy'].map((name) => [
    name,
    (...parameters: unknown[]) => send(`${name}()`, 'ends', parameters, () => new EventEmitter()),
  ]);
  const methods = { query: sending('query'), execute, prepare, release() {}, ...Object.fromEntries(ending) };
  return overriding(inner, methods).promise();
}

/** Stands for a command that is not sent. The guard knows of the error, so nobody has to listen for it. */
function refused(error: Error, callback?: Callback): EventEmitter {
  const command = new EventEmitter().on('error', callback ?? (() => {}));
  process.nextTick(() => command.emit('error', error));
  return Object.assign(command, { stream: () => new Readable().destroy(error) });
}
