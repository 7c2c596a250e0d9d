const ID_PREFIX = '1790000000';
const ID_DIGITS = 9;

export const orderId = (number: number) => ID_PREFIX + String(number).padStart(ID_DIGITS, '0');

/** The number of the order in a bare body or in an envelope. It does not parse, since the sink must stay cheap. */
export function orderNumberIn(text: string): number {
  const at = text.indexOf(`"${ID_PREFIX}`) + 1;
  if (at === 0) return Number.NaN;
  return Number(text.slice(at + ID_PREFIX.length, at + ID_PREFIX.length + ID_DIGITS));
}

/** Exactly 1 KiB of JSON, with an order's share of quotes to escape and of text beyond ASCII. */
export function orderOf1KiB(number: number): string {
  const order = {
    orderId: orderId(number),
    userId: `u${(number * 7_919) % 1_000_000}`,
    status: 'PAID',
    paidAt: new Date(Date.UTC(2026, 0, 1) + number * 137).toISOString(),
    currency: 'CNY',
    cents: 1_250 + (number % 90_000),
    payment: { channel: 'card', tradeNo: `T${(number * 104_729).toString(36).padStart(12, '0')}` },
    address: { name: '王小明', province: '浙江省', city: '杭州市', street: `文一西路 ${number % 1_000} 号` },
    items: Array.from({ length: 8 }, (_, line) => ({
      sku: `sku-${(number * 31 + line * 977) % 50_000}`,
      title: 'Cotton shirt, navy blue',
      quantity: 1 + (line % 3),
      cents: 990 + line * 100,
    })),
    note: '',
  };
  const room = 1024 - Buffer.byteLength(JSON.stringify(order));
  return JSON.stringify({ ...order, note: 'Please leave it at the door. '.repeat(9).slice(0, room) });
}
