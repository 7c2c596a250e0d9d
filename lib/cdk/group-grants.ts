import type { Stack } from 'aws-cdk-lib';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { QUEUED_BODIES } from '../store/body-store.ts';
import { OUTBOX_BODIES, OUTBOX_ITEMS } from '../store/outbox/outbox-row.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import type { IndexTopology } from '../topology/table-topology.ts';
import { bodyGrant, type Grant, heldBodies, POLLING, secretsGrant, tableGrant } from './grants.ts';
import type { Storage } from './storage.ts';

const STATE_ACTIONS = ['GetItem', 'Query', 'PutItem', 'UpdateItem', 'DeleteItem', 'ConditionCheckItem'];
const READS = ['GetItem', 'BatchGetItem', 'Query', 'Scan', 'ConditionCheckItem', 'DescribeTable'];
const WRITES = ['PutItem', 'UpdateItem', 'DeleteItem', 'BatchWriteItem'];
/** A role's inline policy holds 10,240 characters. An index's ARN has about 70 besides the two names. */
const ROOM_FOR_INDEXES = 3_000;
const ARN_BYTES = 70;

/** A consumer reaches its own queues, markers and held messages, and the tables, secrets and outbox that it names. */
export function groupGrants(
  stack: Stack,
  group: GroupTopology,
  { queue, deadLetterQueue }: { queue: IQueue; deadLetterQueue: IQueue },
  { stateTable, bodyBucket, tables }: Storage,
): Grant[] {
  const publishes = group.publishes.length > 0;
  const held = heldBodies(group.group);
  const named = Object.values(group.tables).flatMap(({ name, indexes = [] }) =>
    indexes.map((index) => name + index.name),
  );
  const namesFit = named.reduce((bytes, names) => bytes + names.length + ARN_BYTES, 0) <= ROOM_FOR_INDEXES;
  const tableGrants = Object.entries(tables).flatMap(([name, { tableArn }]): Grant[] => {
    const table = group.tables[name];
    if (!table) return [];
    return [
      tableGrant(tableArn, table.access === 'write' ? [...READS, ...WRITES] : READS),
      indexGrant(tableArn, namesFit ? table.indexes : undefined),
    ];
  });
  return [
    { actions: [...POLLING, 'sqs:ChangeMessageVisibility', 'sqs:SendMessage'], resources: [queue.queueArn] },
    {
      actions: ['sqs:SendMessage', ...(group.ordered ? ['sqs:GetQueueAttributes'] : [])],
      resources: [deadLetterQueue.queueArn],
    },
    // One statement, because one transaction writes both the marker and the outbox's row.
    tableGrant(stateTable.tableArn, STATE_ACTIONS, [`${group.group}#`, ...(publishes ? [OUTBOX_ITEMS] : [])]),
    bodyGrant(bodyBucket.bucketArn, 'Get', [QUEUED_BODIES.prefix, held]),
    bodyGrant(bodyBucket.bucketArn, 'Put', [held, ...(publishes ? [OUTBOX_BODIES] : [])]),
    ...tableGrants,
    secretsGrant(stack, Object.values(group.function.secrets)),
  ];
}

/** A table that declares no index may still have some that a team made itself. */
function indexGrant(tableArn: string, indexes: IndexTopology[] | undefined): Grant {
  const grant = tableGrant(`${tableArn}/index/*`, ['Query', 'Scan']);
  if (indexes) return { ...grant, resources: indexes.map(({ name }) => `${tableArn}/index/${name}`) };
  return { ...grant, wildcard: 'A consumer may read every index of a table that it uses.' };
}
