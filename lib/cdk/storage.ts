import { Duration, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import {
  type Attribute,
  AttributeType,
  BillingMode,
  type ITable,
  ProjectionType,
  StreamViewType,
  Table,
  type TableProps,
} from 'aws-cdk-lib/aws-dynamodb';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import type { Resources } from '../aws/platform.ts';
import { QUEUED_BODIES } from '../store/body-store.ts';
import type { StageSettings, Throughput } from '../topology/settings.ts';
import type { KeyAttribute, KeySchema, TableTopology } from '../topology/table-topology.ts';
import type { Topology } from '../topology/topology.ts';

/** How long production can get back a deleted body: as far as point-in-time recovery takes the table that names it. */
const RECOVERY_DAYS = 35;

/** A stage's tables and bucket. */
export class Storage extends Construct {
  readonly stateTable: Table;
  readonly bodyBucket: Bucket;
  readonly tables: Record<string, ITable>;
  readonly resources: Resources;
  readonly #production: boolean;

  constructor(scope: Construct, id: string, topology: Topology, { production, warmThroughput }: StageSettings) {
    super(scope, id);
    this.#production = production;
    const { stateTable: state } = topology;
    this.stateTable = this.#table('State', state, warmThroughput.stateTable, {
      timeToLiveAttribute: state.ttlAttribute,
      stream: StreamViewType.KEYS_ONLY,
    });
    for (const index of state.indexes) {
      this.stateTable.addGlobalSecondaryIndex({
        indexName: index.name,
        ...keysOf(index),
        projectionType: ProjectionType.INCLUDE,
        nonKeyAttributes: index.projected,
      });
    }
    this.tables = Object.fromEntries(
      Object.entries(topology.tables).map(([name, table]) => [
        name,
        table.existing
          ? Table.fromTableName(this, `Table-${name}`, table.name)
          : this.#table(`Table-${name}`, table, warmThroughput.tables[name]),
      ]),
    );
    this.bodyBucket = this.#bucket(topology.prefix);

    const { account, region, urlSuffix } = Stack.of(this);
    this.resources = {
      stateTable: this.stateTable.tableName,
      bodyBucket: this.bodyBucket.bucketName,
      queueUrlPrefix: `https://sqs.${region}.${urlSuffix}/${account}/`,
    };
  }

  #table(id: string, topology: TableTopology, warm: Throughput | undefined, more: Partial<TableProps> = {}): Table {
    const table = new Table(this, id, {
      tableName: topology.name,
      ...keysOf(topology),
      billingMode: BillingMode.PAY_PER_REQUEST,
      warmThroughput: warm && { readUnitsPerSecond: warm.reads, writeUnitsPerSecond: warm.writes },
      deletionProtection: this.#production,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: this.#production },
      // Also when a first deploy rolls back, which could not delete a protected table anyway.
      removalPolicy: this.#production ? RemovalPolicy.RETAIN : RemovalPolicy.DESTROY,
      ...more,
    });
    if (!this.#production) {
      Validations.of(table).acknowledge({ id: 'AwsSolutions-DDB3', reason: 'A development stage keeps no backups.' });
    }
    return table;
  }

  #bucket(prefix: string): Bucket {
    const { account, region } = Stack.of(this);
    const bucket = new Bucket(this, 'Bodies', {
      // Named like the tables, so that a new stack adopts both, and tickets still find their bodies.
      bucketName: `${prefix}-bodies-${account}-${region}`,
      encryption: BucketEncryption.S3_MANAGED,
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      versioned: this.#production,
      lifecycleRules: [
        { prefix: QUEUED_BODIES.prefix, expiration: Duration.days(QUEUED_BODIES.expiryDays) },
        ...(this.#production
          ? [{ noncurrentVersionExpiration: Duration.days(RECOVERY_DAYS), expiredObjectDeleteMarker: true }]
          : []),
      ],
      removalPolicy: removalPolicy(this.#production),
      autoDeleteObjects: !this.#production,
    });
    Validations.of(bucket).acknowledge({
      id: 'AwsSolutions-S1',
      reason: "Only the stage's functions and operators read it. Audit it with CloudTrail data events.",
    });
    return bucket;
  }
}

/** Production keeps what holds data, but not from a deploy that rolled back: the name would block the next try. */
export function removalPolicy(production: boolean): RemovalPolicy {
  return production ? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE : RemovalPolicy.DESTROY;
}

function keysOf({ partitionKey, sortKey }: KeySchema): { partitionKey: Attribute; sortKey?: Attribute } {
  const attribute = ({ name, type }: KeyAttribute): Attribute => ({
    name,
    type: type === 'number' ? AttributeType.NUMBER : AttributeType.STRING,
  });
  return { partitionKey: attribute(partitionKey), sortKey: sortKey && attribute(sortKey) };
}
