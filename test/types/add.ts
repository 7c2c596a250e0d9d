import { NumberValue } from '@aws-sdk/lib-dynamodb';
import type { Tx } from 'splashdown';

// Never run. Each line under an expectation must fail to compile, and every other line must compile.

declare const tx: Tx;
declare const counter: string;
const row = { TableName: 'stock', Key: { sku: 'tea' } };

tx.add(
  { ...row, by: { a: 1, b: 2n, c: '0.1', d: NumberValue.from('0.2') }, atLeast: { a: 0 } },
  { because: 'Sold out' },
);
tx.add({ ...row, by: { [counter]: -1 }, atLeast: { [counter]: 0 } });
// @ts-expect-error a floor on an attribute that is not added to
tx.add({ ...row, by: { quantity: -1 }, atLeast: { quantiy: 0 } });
// @ts-expect-error an amount that may be missing
tx.add({ ...row, by: { quantity: undefined as number | undefined } });
// @ts-expect-error a condition of its own
tx.add({ ...row, by: { quantity: -1 }, ConditionExpression: 'attribute_exists(sku)' });
