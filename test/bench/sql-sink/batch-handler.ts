import { consumer } from 'splashdown';
import { Paid } from '../consumer/work.ts';
import { guard, insert } from './work.ts';

export default consumer({ group: 'payments', topic: 'ORDERS', batchSize: 100, batchWindow: '1s' }).on('PAID', Paid, {
  key: (order) => order.orderId,
  async handleBatch(batch) {
    await guard.onceEach(batch, (db, fresh) =>
      insert(
        db,
        fresh.map(({ payload }) => payload),
      ),
    );
  },
});
