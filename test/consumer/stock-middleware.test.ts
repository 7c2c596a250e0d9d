import secretsManager from '@middy/secrets-manager';
import ssm from '@middy/ssm';
import { describe, expect, test } from 'vitest';
import { fail, points, totalPoints } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';

/** The embedded AWS has neither service, so the real SDK clients get their answer from here. */
const answering = (answer) => ({
  requestHandler: {
    handle: async () => ({ response: { statusCode: 200, headers: {}, body: Buffer.from(JSON.stringify(answer)) } }),
  },
});

const fromSsm = () =>
  ssm({
    fetchData: { rate: '/shop/rate' },
    setToContext: true,
    cacheExpiry: 0,
    awsClientOptions: answering({ Parameters: [{ Name: '/shop/rate', Value: 'double' }] }),
  });

const fromSecretsManager = () =>
  secretsManager({
    fetchData: { secret: 'shop/api' },
    setToContext: true,
    cacheExpiry: 0,
    awsClientOptions: answering({ SecretString: 's3cret' }),
  });

async function handle(middleware, then) {
  const shop = await startHarness([points({ middleware }, then)]);
  await shop.send('PAID', { orderId: 'A1' });
  await shop.send('PAID', { orderId: 'A2' });
  await shop.runUntilIdle();
  expect(await totalPoints(shop)).toBe(20);
  return shop;
}

describe.each(['invocation', 'message'])('as %s middleware', (level) => {
  test('what @middy/ssm and @middy/secrets-manager put on the context reaches the handler', async () => {
    const seen = [];
    await handle({ [level]: [fromSsm(), fromSecretsManager()] }, (_, { lambda }) => seen.push(lambda));
    const expected = { rate: 'double', secret: 's3cret', functionName: 'test-dev-group-points' };
    expect(seen).toMatchObject([expected, expected]);
  });

  test('a context that replaces the first reaches the handler', async () => {
    const seen = [];
    const before = (request) => void Object.assign(request, { context: { ...request.context, tenant: 'north' } });
    await handle({ [level]: [{ before }] }, (_, { lambda }) => seen.push(lambda.tenant));
    expect(seen).toEqual(['north', 'north']);
  });
});

test('message middleware can leave values on the context for invocation middleware', async () => {
  const flushed = [];
  const collect = ({ event, context }) => void Object.assign(context, { keys: [...(context.keys ?? []), event.key] });
  const flush = ({ context }) => void flushed.push(...context.keys);
  await handle({ invocation: [{ after: flush }], message: [{ after: collect }] }, () => {});
  expect(flushed.toSorted()).toEqual(['A1', 'A2']);
});

test("what middleware puts on a message's event reaches that message's handler alone", async () => {
  const seen = {};
  const before = async ({ event }) => {
    event.owner = event.key;
    await new Promise(setImmediate);
  };
  await handle({ message: [{ before }] }, (_, { key, owner }) => Object.assign(seen, { [key]: owner }));
  expect(seen).toEqual({ A1: 'A1', A2: 'A2' });
});

test("a secret stays out of a log of the handler's context, and of message middleware's event", async () => {
  const logAll = (context) => context.log.info('All', { ...context, db: undefined });
  const middleware = { invocation: [fromSecretsManager()], message: [{ before: ({ event }) => logAll(event) }] };
  const shop = await handle(middleware, (_, context) => logAll(context));
  expect(shop.logs().filter(({ message }) => message === 'All')).toHaveLength(4);
  expect(JSON.stringify(shop.logs())).not.toContain('s3cret');
});

test('a compensation gets the values too', async () => {
  const seen = [];
  const options = { middleware: { invocation: [fromSsm()] }, retry: { max: 0 } };
  const shop = await startHarness([
    points(
      options,
      () => fail(),
      (_, { lambda }) => seen.push(lambda.rate),
    ),
  ]);
  await shop.send('PAID', { orderId: 'A1' });
  await shop.runUntilIdle();
  expect(seen).toEqual(['double']);
});
