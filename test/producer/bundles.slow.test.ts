import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { bundle } from '../../lib/cdk/bundle.ts';
import { bundleProducer } from '../../lib/cdk/index.ts';
import { producerVariables } from '../../lib/producer/producer-settings.ts';
import { TEST_PROJECT, temporaryFolder } from '../support/cli.ts';
import { startProducerRig } from './producer-rig.ts';

const node = (script: string, env = {}) =>
  promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], { env: { ...process.env, ...env } });

test('a producer runs from its bundle', async () => {
  const { topology, resources, embedded, items } = await startProducerRig('127.0.0.1:1');
  const { path } = await bundleProducer(join(TEST_PROJECT, 'functions/producers/announce.ts'), await temporaryFolder());
  await node(`await (await import(${JSON.stringify(join(path, 'index.mjs'))})).handler({ orderId: 'A1' })`, {
    ...producerVariables(topology, resources),
    AWS_ENDPOINT_URL: embedded.endpoint,
  });
  expect(await items()).toMatchObject([{ sk: 'row', summary: { topics: ['ORDERS'] } }]);
});

test.each([
  ['pg', 'postgresGuard(new driver.Pool(options))'],
  ['mysql2', 'mysqlGuard(driver.createPool(options))'],
])('a bundle with the guard holds %s and no other driver, and runs', async (driver, guard) => {
  const folder = await temporaryFolder({});
  const entry = `
    import driver from '${driver}';
    import { mysqlGuard, postgresGuard } from 'splashdown/sql';
    const options = { host: '127.0.0.1', port: 1 };
    await ${guard}.once({ key: 'A1', signal: new AbortController().signal }, () => {}).catch((error) => console.log(error.name));`;
  const { inputs } = await bundle('A consumer', entry, { root: process.cwd(), folder });
  const drivers = inputs.flatMap((input) => /\bnode_modules\/(pg|mysql2)\//.exec(input)?.[1] ?? []);
  expect(new Set(drivers)).toEqual(new Set([driver]));
  const { stdout } = await node(`await import(${JSON.stringify(join(folder, 'index.mjs'))})`);
  expect(stdout).toBe('DependencyError\n');
});
