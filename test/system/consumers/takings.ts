import { NumberValue } from '@aws-sdk/lib-dynamodb';
import { consumer } from 'splashdown';
import * as z from 'zod';

const Digits = z.union([z.string(), z.number()]).transform(String);
const Payment = z.object({
  paymentId: Digits,
  amount: Digits,
  shipTo: z.object({ city: z.string() }),
  quantities: z.object({ 501: z.int() }),
});

/** Adds up each city's payments, and counts the bodies that had both of fastjson's own spellings. */
export default consumer({ group: 'takings', topic: 'PAYMENTS', uses: { accounts: 'write' } }).on('PAID', Payment, {
  key: ({ paymentId }) => paymentId,
  handle({ amount, shipTo, quantities }, { tx, tables, message }) {
    const text = new TextDecoder().decode(message.body);
    tx.update({
      TableName: tables.accounts,
      Key: { userId: shipTo.city },
      UpdateExpression: 'ADD #total :amount, sold :quantity, #references :references',
      ExpressionAttributeNames: { '#total': 'total', '#references': 'references' },
      ExpressionAttributeValues: {
        ':amount': NumberValue.from(amount),
        ':quantity': quantities[501],
        ':references': Number(text.includes('{"$ref":"$.billTo"}') && text.includes('{501:')),
      },
    });
  },
});
