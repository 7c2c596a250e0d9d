import { expect, onTestFinished, test } from 'vitest';
import { provision } from '../../lib/local/provision.ts';
import { embedded } from './aws-back-end.ts';
import { provisionsTheTopology, topology } from './provision-contract.ts';

async function start() {
  const { aws, stop } = await embedded('in process');
  onTestFinished(stop);
  return { sqs: aws, dynamodb: aws, s3: aws };
}

test('the embedded back ends get the queues, tables and rows of the topology', async () => {
  await provisionsTheTopology(await start());
});

const good = { sku: 'a', day: 1 };

test.each([
  [{ price: [good] }, /"price", which is not a table.*prices/],
  [{ prices: [good, { sku: 'b' }] }, /Row 2 of prices .*Missing the key day/],
  [{ prices: [{ ...good, day: 'one' }] }, /Row 1 of prices .*mismatch for key day/],
  [{ prices: [{ ...good, since: new Date('never') }] }, /Row 1 of prices .*row.since is an invalid Date/],
  [{ prices: [good, { ...good, cents: 1 }] }, /Row 2 of prices has the key of an earlier row/],
])('rows that cannot be stored are named: %j', async (rows, message) => {
  await expect(provision(topology, await start(), rows)).rejects.toMatchObject({
    name: 'InputError',
    message: expect.stringMatching(message),
  });
});
