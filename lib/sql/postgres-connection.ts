import type { PoolClient } from 'pg';
import { type Admit, overriding } from './driver.ts';
import { postgresEffect } from './postgres-text.ts';

type Callback = (error: unknown, result?: unknown) => void;

/** A query that speaks the protocol itself, such as a cursor or a COPY. The client calls these on it. */
interface Submittable {
  handleError(error: unknown, connection?: unknown): void;
  handleReadyForQuery(connection: unknown): void;
}

type Query = { text?: string; callback?: Callback; submit?: unknown; cursor?: { text?: string } };

export function lendPostgres(client: PoolClient, admit: Admit): PoolClient {
  const send = client.query.bind(client) as (...parameters: unknown[]) => Promise<unknown>;
  const admitted = ({ text, cursor }: Query): ReturnType<Admit> => {
    const sql = text ?? cursor?.text ?? '';
    return admit(sql, postgresEffect(sql));
  };

  async function run(query: Query, values: unknown): Promise<unknown> {
    const answered = admitted(query);
    if (answered instanceof Error) throw answered;
    try {
      const result = await send(query.callback ? { ...query, callback: undefined } : query, values);
      answered();
      return result;
    } catch (error) {
      answered(error);
      throw error;
    }
  }

  function submit(query: Query & Submittable, rest: unknown[]): unknown {
    const answered = admitted(query);
    if (answered instanceof Error) {
      query.callback ??= rest.find((parameter) => typeof parameter === 'function') as Callback | undefined;
      // It is given no way to the server, which it would use to clean up after an error.
      process.nextTick(() => query.handleError(answered, new Proxy({}, { get: () => () => {} })));
      return query;
    }
    const { handleError, handleReadyForQuery } = query;
    query.handleError = (error, connection) => {
      answered(error);
      handleError.call(query, error, connection);
    };
    query.handleReadyForQuery = (connection) => {
      answered();
      handleReadyForQuery.call(query, connection);
    };
    return send(query, ...rest);
  }

  function query(given: string | Query, ...rest: unknown[]): unknown {
    const query = typeof given === 'string' ? { text: given } : given;
    if (typeof query.submit === 'function') return submit(query as Query & Submittable, rest);
    const callback = (rest.find((parameter) => typeof parameter === 'function') as Callback) ?? query.callback;
    const result = run(query, rest[0] === callback ? undefined : rest[0]);
    return callback ? void result.then((value) => callback(null, value), callback) : result;
  }

  return overriding(client, { query, release() {}, end: () => Promise.reject(admit('end()', 'ends')) });
}
