import type { SettingsInput } from '../../../lib/topology/settings.ts';

export default {
  name: 'shop',
  tables: { accounts: { partitionKey: 'userId' }, orders: { partitionKey: 'orderId' }, stock: { partitionKey: 'sku' } },
  stages: { dev: { brokers: { main: { endpoints: ['127.0.0.1:1'] } } } },
} satisfies SettingsInput;
