import type { Settings, StageSettings } from './settings.ts';

export interface KeyAttribute {
  name: string;
  type: 'string' | 'number';
}

export interface KeySchema {
  partitionKey: KeyAttribute;
  sortKey?: KeyAttribute;
}

export interface TableTopology extends KeySchema {
  name: string;
}

export interface BusinessTableTopology extends TableTopology {
  /** The stack imports it instead of creating it. */
  existing: boolean;
}

export interface IndexTopology extends KeySchema {
  name: string;
  /** The attributes that the index holds besides the keys. */
  projected: string[];
}

export interface StateTableTopology extends TableTopology {
  ttlAttribute: string;
  indexes: IndexTopology[];
}

const text = (name: string): KeyAttribute => ({ name, type: 'string' });

const index = (name: string, partitionKey: string, sortKey: KeyAttribute): IndexTopology => ({
  name,
  partitionKey: text(partitionKey),
  sortKey,
  projected: ['summary'],
});

/** One table holds markers, held messages, gates, group state and the outbox. No index holds a marker. */
export function stateTable(prefix: string): StateTableTopology {
  return {
    name: `${prefix}-state`,
    partitionKey: text('pk'),
    sortKey: text('sk'),
    ttlAttribute: 'expiresAt',
    indexes: [
      index('byTime', 'listPk', text('timeSk')),
      index('byError', 'listPk', text('errorSk')),
      index('byKey', 'keyPk', text('timeSk')),
      index('byMessageId', 'messageIdPk', text('timeSk')),
      index('byDue', 'duePk', { name: 'dueAt', type: 'number' }),
    ],
  };
}

export function businessTables(
  prefix: string,
  settings: Settings,
  stage: StageSettings,
): Record<string, BusinessTableTopology> {
  const attribute = (key: string | KeyAttribute): KeyAttribute => (typeof key === 'string' ? text(key) : key);
  return Object.fromEntries(
    Object.entries(settings.tables).map(([table, { partitionKey, sortKey }]) => [
      table,
      {
        name: stage.existingTables[table] ?? `${prefix}-table-${table}`,
        existing: table in stage.existingTables,
        partitionKey: attribute(partitionKey),
        sortKey: sortKey === undefined ? undefined : attribute(sortKey),
      },
    ]),
  );
}
