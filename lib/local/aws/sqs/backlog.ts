import { OrderedMap } from '@js-sdsl/ordered-map';

export interface Entry {
  id: string;
  /** Its place in the queue. */
  sequence: number;
  /** A FIFO message group, or else one message. Its entries leave in order, and none leaves while another is hidden. */
  strand: string;
  expiresAt: number;
  /** Set by the backlog. */
  hiddenUntil?: number;
}

/** A queue's messages, indexed so that no operation takes longer than the logarithm of their number. */
export interface Backlog<Item extends Entry> {
  add(entry: Item): void;
  get(id: string): Item | undefined;
  remove(entry: Item): void;
  hide(entry: Item, until: number): void;
  /** Drops what has expired by then, and shows what is due. */
  advanceTo(now: number): void;
  /** The first entries of the open strand whose first entry is oldest. */
  nextStrand(max: number): Item[];
  nextVisibleAt(): number | undefined;
  visibleCount(): number;
  hidden(): Item[];
}

interface Strand<Item> {
  entries: OrderedMap<number, Item>;
  hiddenCount: number;
}

export function createBacklog<Item extends Entry>(): Backlog<Item> {
  const orderedBy = (time: (entry: Item) => number): OrderedMap<Item, true> =>
    new OrderedMap<Item, true>([], (a, b) => time(a) - time(b) || a.sequence - b.sequence);
  const byId = new Map<string, Item>();
  const byExpiry = orderedBy((entry) => entry.expiresAt);
  const byVisibility = orderedBy((entry) => entry.hiddenUntil ?? 0);
  const strands = new Map<string, Strand<Item>>();
  const openStrands = new OrderedMap<number, Strand<Item>>();

  function changeStrand(entry: Item, change: (strand: Strand<Item>) => void): void {
    const strand = strands.get(entry.strand) ?? { entries: new OrderedMap<number, Item>(), hiddenCount: 0 };
    const before = strand.entries.front();
    if (before) openStrands.eraseElementByKey(before[0]);
    change(strand);
    const after = strand.entries.front();
    if (after && strand.hiddenCount === 0) openStrands.setElement(after[0], strand);
    if (after) strands.set(entry.strand, strand);
    else strands.delete(entry.strand);
  }

  function setHidden(entry: Item, until: number | undefined): void {
    if (entry.hiddenUntil !== undefined) byVisibility.eraseElementByKey(entry);
    changeStrand(entry, (strand) => {
      strand.hiddenCount += Number(until !== undefined) - Number(entry.hiddenUntil !== undefined);
    });
    entry.hiddenUntil = until;
    if (until !== undefined) byVisibility.setElement(entry, true);
  }

  function remove(entry: Item): void {
    setHidden(entry, undefined);
    changeStrand(entry, (strand) => strand.entries.eraseElementByKey(entry.sequence));
    byExpiry.eraseElementByKey(entry);
    byId.delete(entry.id);
  }

  const first = (index: OrderedMap<Item, true>): Item | undefined => index.front()?.[0];
  return {
    add(entry) {
      byId.set(entry.id, entry);
      byExpiry.setElement(entry, true);
      changeStrand(entry, (strand) => strand.entries.setElement(entry.sequence, entry));
    },
    get: (id) => byId.get(id),
    remove,
    hide: setHidden,
    advanceTo(now) {
      for (let old = first(byExpiry); old && old.expiresAt <= now; old = first(byExpiry)) remove(old);
      for (let due = first(byVisibility); due && (due.hiddenUntil ?? 0) <= now; due = first(byVisibility)) {
        setHidden(due, undefined);
      }
    },
    nextStrand(max) {
      const entries = openStrands.front()?.[1].entries;
      const taken: Item[] = [];
      if (!entries) return taken;
      for (const at = entries.begin(); taken.length < Math.min(max, entries.size()); at.next()) {
        taken.push(at.pointer[1]);
      }
      return taken;
    },
    nextVisibleAt: () => first(byVisibility)?.hiddenUntil,
    visibleCount: () => byId.size - byVisibility.size(),
    hidden: () => Array.from(byVisibility, ([entry]) => entry),
  };
}
