import { expect, test } from 'vitest';
import { DAY_MS } from '../../lib/core/duration.ts';
import { PermanentError } from '../../lib/core/errors.ts';
import { points } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

const refusing = () =>
  startHarness([
    points({}, () => {
      throw new PermanentError('no such user');
    }),
  ]);
const LARGE = { orderId: 'A1', padding: 'x'.repeat(200_000) };

test("a removal that lands late, after the ticket's transaction, leaves the ticket's body alone", async () => {
  const harness = await refusing();
  const { faults, stores, clock } = harness;
  const removals = [];
  faults.waitAfter({ action: 'PutItem', when: ({ Item }) => Item.sk.S.startsWith('body#') }, ({ input }) =>
    removals.push(input),
  );
  const { message } = await harness.send('PAID', LARGE);
  await harness.runUntilIdle();
  await stores.table.write([{ Put: removals[0] }]);
  clock.advanceTo(clock.now() + 2 * DAY_MS);
  await harness.runFor('2m');

  const [{ envelope }] = await harness.tickets();
  expect(message.body.equals(await stores.bodies.read(envelope.body))).toBe(true);
});

test('a record cannot come to name a body that has been removed', async () => {
  const harness = await refusing();
  const { held } = harness.stores;
  const { id } = await harness.send('PAID', LARGE);
  await harness.runUntilIdle();
  const body = await held.storeBody('points', id, Buffer.alloc(200_000));
  harness.clock.advanceTo(harness.clock.now() + 2 * DAY_MS);
  await harness.runFor('2m');

  await expect(
    held.update('points', id, (ticket) => ({ ...ticket, edited: { body, bodyDigest: '' } })),
  ).rejects.toThrow('Try again');
  expect((await held.get('points', id)).edited).toBeUndefined();
});

test('a large body stays only under the name that its ticket has', async () => {
  const harness = await refusing();
  const { faults, stores, clock } = harness;
  const uploads: string[] = [];
  faults.waitAfter({ action: 'PutObject' }, ({ input }) => uploads.push(input.Key));
  const writesTicket = (input) => JSON.stringify(input).includes('"sk":{"S":"held"},"held"');
  faults.fail({ service: 'dynamodb', when: writesTicket, times: 1 }, { name: 'AccessDeniedException' });
  const { message } = await harness.send('PAID', LARGE);
  await harness.runUntilIdle();
  clock.advanceTo(clock.now() + 2 * DAY_MS);
  await harness.runFor('2m');

  const [{ envelope }] = await harness.tickets();
  expect(uploads).toEqual([expect.any(String), envelope.body.s3]);
  await expect(stores.bodies.read({ s3: uploads[0] })).rejects.toMatchObject({ name: 'NoSuchKey' });
  expect(message.body.equals(await stores.bodies.read(envelope.body))).toBe(true);
});
