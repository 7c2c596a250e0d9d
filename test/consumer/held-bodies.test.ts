import { expect, test } from 'vitest';
import { DAY_MS } from '../../lib/core/duration.ts';
import { PermanentError } from '../../lib/core/errors.ts';
import { points } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

test('a large body stays only under the name that its ticket has', async () => {
  const harness = await startHarness([
    points({}, () => {
      throw new PermanentError('no such user');
    }),
  ]);
  const { faults, stores, clock } = harness;
  const uploads: string[] = [];
  faults.waitAfter({ action: 'PutObject' }, ({ input }) => uploads.push(input.Key));
  const writesTicket = (input) => JSON.stringify(input).includes('"sk":{"S":"held"},"held"');
  faults.fail({ service: 'dynamodb', when: writesTicket, times: 1 }, { name: 'AccessDeniedException' });
  const { message } = await harness.send('PAID', { orderId: 'A1', padding: 'x'.repeat(200_000) });
  await harness.runUntilIdle();
  clock.advanceTo(clock.now() + 2 * DAY_MS);
  await harness.runFor('2m');

  const [{ envelope }] = await harness.tickets();
  expect(uploads).toEqual([expect.any(String), envelope.body.s3]);
  await expect(stores.bodies.read({ s3: uploads[0] })).rejects.toMatchObject({ name: 'NoSuchKey' });
  expect(message.body.equals(await stores.bodies.read(envelope.body))).toBe(true);
});
