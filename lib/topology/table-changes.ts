import { type IndexTopology, type KeySchema, keysOf, type TableShape } from './table-topology.ts';

export interface IndexChanges {
  added: IndexTopology[];
  removed: IndexTopology[];
  altered: { before: IndexTopology; after: IndexTopology }[];
}

export function indexChanges({ indexes: old = [] }: TableShape, { indexes = [] }: TableShape): IndexChanges {
  return {
    added: indexes.filter(({ name }) => !old.some((index) => index.name === name)),
    removed: old.filter(({ name }) => !indexes.some((index) => index.name === name)),
    altered: indexes.flatMap((after) => {
      const before = old.find(({ name }) => name === after.name);
      return before && describeIndex(before) !== describeIndex(after) ? [{ before, after }] : [];
    }),
  };
}

/** What keeps CloudFormation from taking a table from one shape to the other in one deploy, each with its way around. */
export function obstacles(before: TableShape, after: TableShape): string[] {
  if (describeKeys(before) !== describeKeys(after)) {
    return [
      `Its key changes from ${describeKeys(before)} to ${describeKeys(after)}. That takes a new table, and CloudFormation cannot replace one that has a name. Undo the change, add a table with the new key under another name in tables, deploy, and copy the items over.`,
    ];
  }
  return [...indexObstacles(indexChanges(before, after)), ...ttlObstacles(before, after)];
}

function indexObstacles({ added, removed, altered }: IndexChanges): string[] {
  const fixed = altered.map(
    ({ before, after }) =>
      `The index ${after.name} changes from ${describeIndex(before)} to ${describeIndex(after)}, and an index cannot be altered. ${
        clash(before, after)
          ? `An attribute has one type at a time, so remove ${after.name}, deploy, convert the stored values, and add it again in a second deploy.`
          : `Undo the change, add the new index under another name, and deploy. Once it is active and the handlers use it, remove ${after.name} in a later deploy.`
      }`,
  );
  if (added.length + removed.length <= 1) return fixed;
  // New ones come first, so that queries always have an index, unless an old one holds an attribute to another type.
  const inTheWay = removed.filter((old) => added.some((index) => clash(old, index)));
  const steps = [
    ...inTheWay.map(({ name }) => `remove ${name}`),
    ...added.map(({ name }) => `add ${name}`),
    ...removed.filter((index) => !inTheWay.includes(index)).map(({ name }) => `remove ${name}`),
  ];
  return [
    ...fixed,
    `A deploy can add or remove only one of a table's indexes. Deploy these one at a time: ${steps.join(', then ')}. After each, wait until "splashdown doctor" no longer shows an index as unfinished.`,
  ];
}

function ttlObstacles({ ttlAttribute: old }: TableShape, after: TableShape): string[] {
  if (!old || old === (after.ttlAttribute ?? after.disabledTtlAttribute)) return [];
  const switchOff = `Keep ttlAttribute: '${old}', add ttlEnabled: false, and deploy.`;
  return [
    after.ttlAttribute
      ? `Its TTL attribute changes from ${old} to ${after.ttlAttribute}, and TTL must be off in between. ${switchOff} An hour later, give the new name, remove ttlEnabled, and deploy again.`
      : `Its TTL attribute ${old} is gone from the settings, but CloudFormation needs that name to switch TTL off, and items may go on expiring. ${switchOff} After that, both can go.`,
  ];
}

function clash(a: KeySchema, b: KeySchema): boolean {
  return keysOf(a).some((one) => keysOf(b).some(({ name, type }) => name === one.name && type !== one.type));
}

export function describeKeys(schema: KeySchema): string {
  return `(${keysOf(schema)
    .map(({ name, type }) => `${name}: ${type}`)
    .join(', ')})`;
}

export function describeIndex(index: IndexTopology): string {
  const { projected } = index;
  const held = projected === 'all' ? 'all attributes' : projected.join(', ') || 'only keys';
  return `${describeKeys(index)} holding ${held}`;
}
