import { consumer } from 'splashdown';
import * as z from 'zod';

/** A FIFO queue, two topics, a table that it only reads, and a variable. */
export default consumer({
  group: 'journal',
  topic: ['ORDERS', 'POINTS'],
  ordered: true,
  uses: { stock: 'read' },
  environment: { JOURNAL_URL: '' },
}).on('*', z.string(), { key: (line) => line, handle() {} });
