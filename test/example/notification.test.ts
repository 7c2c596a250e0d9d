import { invoke } from 'splashdown/testing';
import { expect, test } from 'vitest';
import { startService } from './service.ts';

const shipped = { orderId: 'A1', userId: 'u1' };

test('a call that fails is repeated with the same key', async () => {
  const { calls, url } = await startService('notice', 500, 500);
  const run = await invoke('notification', { tag: 'SHIPPED', data: shipped, environment: { NOTIFICATION_URL: url } });

  expect(run.messages[0]?.attempts.map(({ at }) => at)).toEqual([0, 10, 40]);
  const body = { userId: 'u1', text: 'Your order A1 is on its way.' };
  expect(calls).toEqual(Array(3).fill({ key: calls[0]?.key, body }));
});

test('an outage of more calls than there are retries makes no ticket', async () => {
  const { url } = await startService('notice', ...Array(20).fill(503));
  const run = await invoke('notification', { tag: 'SHIPPED', data: shipped, environment: { NOTIFICATION_URL: url } });

  expect(run.messages).toMatchObject([{ outcome: 'handled' }]);
  expect(run.messages[0]?.attempts).toHaveLength(21);
});

test('points that were earned are announced', async () => {
  const { calls, url } = await startService('notice');
  const messages = [{ topic: 'POINTS_TOPIC', tag: 'EARNED', body: { ...shipped, points: 1250 } }];
  await invoke('notification', { messages, environment: { NOTIFICATION_URL: url } });

  expect(calls).toMatchObject([{ body: { text: 'Your order A1 earned 1250 points.' } }]);
});
