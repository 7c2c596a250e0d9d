import type { Stack } from 'aws-cdk-lib';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { QUEUED_BODIES } from '../store/body-store.ts';
import { OUTBOX_BODIES, OUTBOX_ITEMS } from '../store/outbox/outbox-row.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import { bodyGrant, type Grant, heldBodies, POLLING, secretsGrant, tableGrant } from './grants.ts';
import type { Storage } from './storage.ts';

const STATE_ACTIONS = ['GetItem', 'Query', 'PutItem', 'UpdateItem', 'DeleteItem', 'ConditionCheckItem'];
const READS = ['GetItem', 'BatchGetItem', 'Query', 'Scan', 'ConditionCheckItem', 'DescribeTable'];
const WRITES = ['PutItem', 'UpdateItem', 'DeleteItem', 'BatchWriteItem'];

/** A consumer reaches its own queues, markers and held messages, and the tables, secrets and outbox that it names. */
export function groupGrants(
  stack: Stack,
  group: GroupTopology,
  { queue, deadLetterQueue }: { queue: IQueue; deadLetterQueue: IQueue },
  { stateTable, bodyBucket, tables }: Storage,
): Grant[] {
  const publishes = group.publishes.length > 0;
  const held = heldBodies(group.group);
  const tableGrants = Object.entries(tables).flatMap(([name, { tableArn }]): Grant[] => {
    const access = group.tables[name]?.access;
    if (!access) return [];
    // An index holds nothing that its table does not, and a table may have some that the settings cannot declare.
    const wildcard = 'A consumer may read every index of a table that it uses.';
    return [
      tableGrant(tableArn, access === 'write' ? [...READS, ...WRITES] : READS),
      { ...tableGrant(`${tableArn}/index/*`, ['Query', 'Scan']), wildcard },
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
