import { ACCOUNT, REGION } from '../account.ts';
import { ServiceError } from '../reply.ts';
import type { Item, Table } from './dynalite.ts';
import { checkItem } from './item-limits.ts';
import { createSortedItems, type Range, type SortedItems } from './sorted-items.ts';

export interface ItemChange {
  table: Table;
  /** The item as JSON, if there is one. */
  before?: string;
  after?: string;
}

export interface Storage {
  /** What dynalite's actions read and write. */
  store: object;
  table(name: string): Table;
  item(table: Table, key: string): Item | undefined;
  /** Keeps all that `write` stores, or none of it if it throws. */
  atomically<Result>(write: (changes: readonly ItemChange[]) => Result): Result;
}

type Done = (error?: unknown, value?: unknown) => void;

export function createStorage(onCommit: (changes: ItemChange[]) => void): Storage {
  const tables = new Map<string, Table>();
  const sorted = new Map<string, SortedItems>();
  let changes: ItemChange[] = [];
  let undo: (() => void)[] = [];

  function itemsOf(name: string): SortedItems {
    const items = sorted.get(name) ?? createSortedItems();
    sorted.set(name, items);
    return items;
  }
  const read = (name: string, key: string): Item | undefined => {
    const json = itemsOf(name).get(key);
    return json ? JSON.parse(json) : undefined;
  };
  const lock = (_key: string, run: (release: (done: Done) => Done) => void): void => run((done) => done);

  /** `table` is given for a table's own items, and not for an index. */
  function level(name: string, table?: Table): object {
    const write = (key: string, item: Item | undefined, done: Done): void => {
      const after = item && JSON.stringify(item);
      if (table && item && after) checkItem(table, item, after);
      const items = itemsOf(name);
      const before = items.set(key, after);
      undo.push(() => items.set(key, before));
      if (table) changes.push({ table, before, after });
      done();
    };
    return {
      lock,
      get: (key: string, done: Done) => done(null, read(name, key)),
      put: write,
      del: (key: string, done: Done) => write(key, undefined, done),
      createValueStream: (range: Range) => itemsOf(name).stream(range),
    };
  }

  function table(name: string): Table {
    const found = tables.get(name);
    if (!found) throw new ServiceError('ResourceNotFoundException', `Requested resource not found: Table: ${name}`);
    return found;
  }

  return {
    table,
    item: ({ TableName }, key) => read(TableName, key),
    store: {
      options: { maxItemSize: Infinity, createTableMs: 0 },
      tableDb: {
        awsRegion: REGION,
        awsAccountId: ACCOUNT,
        lock,
        get: (name: string, done: Done) => done(null, tables.get(name)),
        put: (name: string, created: Table, done: Done) => done(null, tables.set(name, created)),
      },
      getTable: (name: string, ...rest: [Done] | [boolean, Done]) => (rest.at(-1) as Done)(null, table(name)),
      getItemDb: (name: string) => level(name, table(name)),
      getIndexDb: (_type: string, name: string, index: string) => level(`${name}/${index}`),
    },
    atomically(write) {
      undo = [];
      changes = [];
      try {
        const result = write(changes);
        onCommit(changes);
        return result;
      } catch (error) {
        for (const restore of undo.reverse()) restore();
        throw error;
      }
    },
  };
}
