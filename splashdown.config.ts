import { defineConfig } from 'splashdown';

export default defineConfig({
  name: 'shop',
  tables: {
    accounts: { partitionKey: 'userId' },
    stock: {
      partitionKey: 'sku',
      rows: [
        { sku: 'tea', name: 'Green tea', quantity: 100_000 },
        { sku: 'cup', name: 'Tea cup', quantity: 100_000 },
        { sku: 'pot', name: 'Teapot', quantity: 5 },
      ],
    },
    orders: { partitionKey: 'orderId' },
  },
  stages: {
    dev: { brokers: { main: { endpoints: ['127.0.0.1:8081'] } } },
    // On RocketMQ 4.x, or with no proxy, give nameServers: ['ns.internal:9876'] in place of endpoints.
    // Replace the addresses and IDs with your own: docs/deploy.md says what each must be.
    prod: {
      production: true,
      brokers: {
        main: {
          endpoints: ['rocketmq.internal:8081'],
          tls: true,
          credentialsSecret: 'shop/rocketmq-credentials',
          caSecret: 'shop/rocketmq-ca',
        },
      },
      vpc: {
        id: 'vpc-0123456789abcdef0',
        subnets: ['subnet-0123456789abcdef0', 'subnet-0123456789abcdef1'],
        securityGroups: ['sg-0123456789abcdef0'],
      },
    },
  },
});
