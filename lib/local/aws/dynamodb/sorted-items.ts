import { Readable } from 'node:stream';
import { OrderedMap } from '@js-sdsl/ordered-map';

export interface Range {
  gt?: string;
  gte?: string;
  lt?: string;
  lte?: string;
  reverse?: boolean;
}

/** The items of a table or an index as JSON, in the order of their keys. */
export interface SortedItems {
  get(key: string): string | undefined;
  /** Without JSON, it deletes. Returns what was there. */
  set(key: string, json: string | undefined): string | undefined;
  /** The parsed items as they are now, whatever is written while the stream is read. */
  stream(range: Range): Readable;
}

/** Linked to its neighbours, because the tree's own iterator makes a Proxy for each entry that is read. */
interface Entry {
  key: string;
  json?: string;
  previous?: Entry;
  next?: Entry;
}

type Tree = OrderedMap<string, Entry>;

interface Reader {
  range: Range;
  /** What each key that was written since the reader began held then. */
  originals?: Tree;
}

export function createSortedItems(): SortedItems {
  const items: Tree = new OrderedMap();
  const readers = new Set<Reader>();

  function insert(key: string, json: string): void {
    const next = first(items, { gt: key });
    const entry = { key, json, previous: next ? next.previous : items.back()?.[1], next };
    if (entry.previous) entry.previous.next = entry;
    if (next) next.previous = entry;
    items.setElement(key, entry);
  }

  function remove({ key, previous, next }: Entry): void {
    if (previous) previous.next = next;
    if (next) next.previous = previous;
    items.eraseElementByKey(key);
  }

  function* read(reader: Reader): Generator<object> {
    const { range } = reader;
    let entry = earlier(first(items, range), reader.originals && first(reader.originals, range), range);
    while (entry && within(range, entry.key)) {
      if (entry.json) yield JSON.parse(entry.json);
      if (reader.originals) {
        const rest = range.reverse ? { lt: entry.key, reverse: true } : { gt: entry.key };
        entry = earlier(first(items, rest), first(reader.originals, rest), range);
      } else entry = range.reverse ? entry.previous : entry.next;
    }
  }

  return {
    get: (key) => items.getElementByKey(key)?.json,
    set(key, json) {
      const entry = items.getElementByKey(key);
      const before = entry?.json;
      for (const reader of readers) {
        if (!within(reader.range, key)) continue;
        reader.originals ??= new OrderedMap();
        if (!reader.originals.getElementByKey(key)) reader.originals.setElement(key, { key, json: before });
      }
      if (entry && json) entry.json = json;
      else if (entry) remove(entry);
      else if (json) insert(key, json);
      return before;
    },
    stream(range) {
      const reader = { range };
      readers.add(reader);
      return Readable.from(read(reader)).on('close', () => readers.delete(reader));
    },
  };
}

/** dynalite's keys are ASCII, so the defaults lie beyond all of them. */
function within({ gt = '', gte = '', lt = '\xff', lte = '\xff' }: Range, key: string): boolean {
  return key > gt && key >= gte && key < lt && key <= lte;
}

/** The entry at which a range starts. It may lie past the range's end. */
function first(tree: Tree, { gt, gte = '', lt, lte = '\xff', reverse }: Range): Entry | undefined {
  const at = reverse
    ? lt
      ? tree.reverseUpperBound(lt)
      : tree.reverseLowerBound(lte)
    : gt
      ? tree.upperBound(gt)
      : tree.lowerBound(gte);
  return at.isAccessible() ? at.pointer[1] : undefined;
}

/** For the same key, the original counts. */
function earlier(current: Entry | undefined, original: Entry | undefined, { reverse }: Range): Entry | undefined {
  if (!current || !original) return current ?? original;
  return (reverse ? original.key >= current.key : original.key <= current.key) ? original : current;
}
