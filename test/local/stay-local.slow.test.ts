import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { cp, symlink, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { CloudWatchClient, ListMetricsCommand } from '@aws-sdk/client-cloudwatch';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { DynamoDBDocumentClient, PutCommand } from '@aws-sdk/lib-dynamodb';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { consumer, PermanentError } from '../../lib/index.ts';
import { CHECKOUT, runCli, runCommand, startCli, temporaryFolder } from '../support/cli.ts';
import { latch, Paid } from '../support/groups.ts';
import { consumerSource, SETTINGS } from '../support/project-files.ts';
import { invokeInProject as invoke } from '../support/test-project.ts';

/** Stands for the account that the shell leads to, in every way that a shell can. */
let account: { url: string; requests: string[]; signedIn(): boolean };

beforeEach(async () => {
  const requests = [];
  const server = createServer((request, response) => {
    const key = /Credential=(\w+)/.exec(request.headers.authorization)?.[1];
    requests.push(`${key} ${request.method} ${request.url.split('?')[0]}`);
    request.resume().on('end', () => response.end());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const home = await temporaryFolder({
    'sign-in.sh': `touch "$0.ran"; echo '{"Version":1,"AccessKeyId":"shell","SecretAccessKey":"dummy"}'`,
  });
  const profile = `region = us-east-1\nendpoint_url = ${url}\ncredential_process = sh ${home}/sign-in.sh`;
  await writeFile(join(home, 'config'), `[profile prod]\n${profile}\n`);
  const shell = {
    AWS_PROFILE: 'prod',
    AWS_CONFIG_FILE: join(home, 'config'),
    AWS_ACCESS_KEY_ID: undefined,
    AWS_SECRET_ACCESS_KEY: undefined,
    AWS_ENDPOINT_URL: url,
    AWS_ENDPOINT_URL_S3: url,
    AWS_ENDPOINT_URL_SNS: url,
  };
  for (const [name, value] of Object.entries(shell)) vi.stubEnv(name, value);
  account = { url, requests, signedIn: () => existsSync(join(home, 'sign-in.sh.ran')) };
  return () => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
  };
});

function expectUntouched() {
  expect({ requests: account.requests, signedIn: account.signedIn() }).toEqual({ requests: [], signedIn: false });
}

const receipt = () => new PutObjectCommand({ Bucket: 'receipts', Key: 'A1', Body: 'paid' });
const data = { orderId: 'A1' };

const doing = (call) =>
  consumer({ group: 'points', topic: 'ORDERS', uses: { accounts: 'write' } }).on('PAID', Paid, {
    key: (order) => order.orderId,
    async handle(order, context) {
      await call(order, context).catch(({ name, message }) => {
        throw new PermanentError(`${name}: ${message}`);
      });
    },
  });

test.each([
  ['no options', () => new S3Client().send(receipt()), 'NoSuchBucket: The embedded AWS has no "receipts" for s3:Put'],
  ['a profile', () => new S3Client({ profile: 'prod', useFipsEndpoint: true }).send(receipt()), 'no "receipts"'],
  [
    'an endpoint and keys',
    () =>
      new S3Client({ endpoint: account.url, credentials: { accessKeyId: 'a', secretAccessKey: 'b' } }).send(receipt()),
    'no "receipts"',
  ],
  [
    "a queue's URL",
    () => new SQSClient().send(new SendMessageCommand({ QueueUrl: `${account.url}/1/refunds`, MessageBody: 'A1' })),
    '/1/refunds" for sqs:SendMessage',
  ],
  [
    'a table of the account',
    () => DynamoDBDocumentClient.from(new DynamoDBClient()).send(new PutCommand({ TableName: 'ledger', Item: data })),
    'no "ledger" for dynamodb:PutItem',
  ],
  ['SNS', () => new SNSClient().send(new PublishCommand({ Message: 'A1' })), 'does not support sns:Publish.'],
  ['CloudWatch', () => new CloudWatchClient().send(new ListMetricsCommand()), 'ListMetrics.'],
])("a handler's own client with %s is told what the embedded AWS lacks", async (_, call, lack) => {
  const { tickets } = await invoke(doing(call), { data });

  expect(tickets[0].error).toContain(lack);
  expect(tickets[0].error).toContain('--real-aws');
  expectUntouched();
});

test('a client that has used the account stays local in a run, and reaches the account after it or with realAws', async () => {
  const s3 = new S3Client();
  const group = doing(() => s3.send(receipt()));
  const variables = { ...process.env };
  await s3.send(receipt());

  expect((await invoke(group, { data })).tickets).toHaveLength(1);
  expect(account.requests).toHaveLength(1);
  expect({ ...process.env }).toEqual(variables);
  expect((await invoke(group, { data, realAws: true })).messages).toMatchObject([{ outcome: 'handled' }]);
  await s3.send(receipt());
  expect(account.requests).toEqual(Array(3).fill('shell PUT /receipts/A1'));
});

test('runs that overlap share a client, and each reaches its own tables', async () => {
  const db = DynamoDBDocumentClient.from(new DynamoDBClient());
  const group = doing(({ orderId }, { tables }) =>
    db.send(new PutCommand({ TableName: tables.accounts, Item: { userId: orderId } })),
  );
  const runs = await Promise.all(['A1', 'B1'].map((orderId) => invoke(group, { data: { orderId } })));

  expect(runs.map(({ tables }) => tables.accounts)).toEqual([[{ userId: 'A1' }], [{ userId: 'B1' }]]);
  expect(process.env.AWS_PROFILE).toBe('prod');
  expectUntouched();
});

test('what a handler leaves running stays local after its run', async () => {
  const over = latch();
  let stray: Promise<unknown>;
  const group = doing(async () => {
    stray = over.opened.then(() => new S3Client().send(receipt()));
  });
  await invoke(group, { data });
  over.open();

  await Promise.race([stray.catch(() => {}), new Promise((resolve) => setTimeout(resolve, 500))]);
  expectUntouched();
});

test('a run with realAws is refused beside one without', async () => {
  const group = doing(() => invoke(group, { data, realAws: true }));
  expect((await invoke(group, { data })).tickets[0].error).toContain('cannot overlap');
});

const FILE = 'functions/consumers/c.ts';
const OWN_CLIENT = `import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
const s3 = new S3Client();
const save = () => s3.send(new PutObjectCommand({ Bucket: 'receipts', Key: 'A1', Body: 'paid' }));
`;
const SAVING = consumerSource({
  before: 'await save().catch((error) => { throw new PermanentError(error.message); });',
});
const project = (files) => temporaryFolder({ 'splashdown.config.ts': SETTINGS, ...files });
const INVOKE = ['invoke', 'counter', '--json', '--data', '{"id":"A1"}'];

test('invoke keeps a client that is made at import local, unless it has --real-aws', async () => {
  const cwd = await project({ [FILE]: OWN_CLIENT + SAVING });

  expect(await runCli(INVOKE, { cwd })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('embedded AWS has no'),
  });
  expectUntouched();
  expect(await runCli([...INVOKE, '--real-aws'], { cwd })).toMatchObject({ code: 0 });
  expect(account.requests).toEqual(['shell PUT /receipts/A1']);
});

test("the command that exports a stage's tickets still signs in to the account", async () => {
  await runCli(['dlq', 'export', '--stage', 'dev'], { cwd: await project({ [FILE]: OWN_CLIENT + SAVING }) });

  expect(account.requests[0]).toBe('shell POST /');
});

test('dev keeps it local too', async () => {
  const cwd = await project({ [FILE]: OWN_CLIENT + SAVING });
  const dev = await startCli(['dev'], { cwd, ready: /Ready/ });
  onTestFinished(() => dev.kill());
  await runCli(['send', 'TOPIC', '--tag', 'SEEN', '--data', '{"id":"A1"}'], { cwd });

  await expect.poll(dev.output, { timeout: 60_000 }).toContain('embedded AWS has no');
  expectUntouched();
});

test('a call that is made at import is refused', async () => {
  const root = await project({ [FILE]: `${OWN_CLIENT}await save();\n${SAVING}` });

  await expect(invoke('counter', { root, data: { id: 'A1' } })).rejects.toThrow('s3:PutObject was called before');
  expectUntouched();
});

test("the project's own copy of the SDK is diverted", async () => {
  const own = OWN_CLIENT.replace('S3Client()', `S3Client({ endpoint: '${account.url}' })`);
  const cwd = await project({ [FILE]: own + SAVING });
  for (const name of ['@aws-sdk/client-s3', '@smithy/core']) {
    const filter = (path) => !/dist-(es|types)/.test(path);
    await cp(join(CHECKOUT, 'node_modules', name), join(cwd, 'app/node_modules', name), { recursive: true, filter });
  }
  await symlink(join(CHECKOUT, 'node_modules'), join(cwd, 'node_modules'));
  await cp(join(cwd, FILE), join(cwd, 'app/c.ts'));

  expect((await runCli(INVOKE.with(1, 'app/c.ts'), { cwd })).stdout).toContain('embedded AWS has no');
  expectUntouched();
});

test('a program that a handler starts stays local', async () => {
  const script = `const { SNSClient, PublishCommand } = require('@aws-sdk/client-sns');
    new SNSClient().send(new PublishCommand({ Message: 'A1' })).catch((error) => console.log(error.message));`;
  let printed: string;
  await invoke(
    doing(async () => ({ stdout: printed } = await runCommand(process.execPath, ['-e', script]))),
    { data },
  );

  expect(printed).toContain('The embedded AWS does not support sns:Publish.');
  expectUntouched();
});
