import { Template } from 'aws-cdk-lib/assertions';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { expect, test } from 'vitest';
import { SplashdownStack } from '../../lib/cdk/index.ts';
import { builtStage, newApp, read } from './synth.ts';

const byUser = { partitionKey: 'userId', sortKey: { name: 'placedAt', type: 'number' } };
const tables = {
  orders: {
    partitionKey: 'id',
    indexes: {
      byUser,
      byShop: { partitionKey: 'shop', projection: ['total', 'id'] },
      byCoupon: { partitionKey: 'coupon', projection: 'keys' },
    },
    ttlAttribute: 'expiresAt',
  },
  stock: { partitionKey: 'sku', indexes: { byUser } },
  carts: { partitionKey: 'id', ttlAttribute: 'until', ttlEnabled: false },
};
const groups = [{ group: 'a', uses: { orders: 'write', stock: 'read' } }];
const settings = { existingTables: { stock: 'legacy' }, warmThroughput: { tables: { orders: { writes: 9_000 } } } };
const stack = new SplashdownStack(newApp(), builtStage(groups, settings, tables));
const producer = new Role(stack, 'Producer', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
stack.splashdown.table('stock').grantReadData(producer);
const stage = read(Template.fromStack(stack));
const table = (name) =>
  stage.all('AWS::DynamoDB::Table').find(({ Properties }) => Properties.TableName.endsWith(name)).Properties;

test('a table gets its indexes, each as warm as itself, and its TTL', () => {
  const WarmThroughput = { WriteUnitsPerSecond: 9_000 };
  expect(table('orders')).toMatchObject({
    AttributeDefinitions: expect.arrayContaining([{ AttributeName: 'placedAt', AttributeType: 'N' }]),
    GlobalSecondaryIndexes: [
      { IndexName: 'byCoupon', Projection: { ProjectionType: 'KEYS_ONLY' }, WarmThroughput },
      { IndexName: 'byShop', Projection: { ProjectionType: 'INCLUDE', NonKeyAttributes: ['total'] } },
      {
        IndexName: 'byUser',
        KeySchema: [{ AttributeName: 'userId' }, { AttributeName: 'placedAt', KeyType: 'RANGE' }],
        Projection: { ProjectionType: 'ALL' },
      },
    ],
    TimeToLiveSpecification: { AttributeName: 'expiresAt', Enabled: true },
  });
});

test('TTL is switched off by name', () => {
  expect(table('carts').TimeToLiveSpecification).toEqual({ AttributeName: 'until', Enabled: false });
});

test('to declare an index does not cost a consumer those that its tables have besides', () => {
  expect(stage.policy('group-a').filter((line) => line.includes('/index/'))).toEqual([
    'dynamodb:Query dynamodb:Scan on shop-live-table-orders/index/*',
    'dynamodb:Query dynamodb:Scan on table/legacy/index/*',
  ]);
});

test("a team's grant on an existing table covers its indexes", () => {
  const { Properties } = stage.all('AWS::IAM::Policy').find(({ id }) => id.startsWith('Producer'));
  expect(JSON.stringify(Properties)).toContain('table/legacy/index/*');
});
