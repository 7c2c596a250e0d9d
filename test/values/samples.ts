/** Has the methods by which numbers of big.js, decimal.js and bignumber.js are known. */
export class Decimal {
  constructor(readonly digits: string) {}
  toExponential = () => Number(this.digits).toExponential();
  toString = () => this.digits;
  toJSON = () => this.digits;
}

export function cycle() {
  const order: Record<string, unknown> = {};
  order.self = order;
  return order;
}

export function nested(levels: number): unknown {
  let value: unknown = 1;
  for (let level = 0; level < levels; level++) value = [value];
  return value;
}
