import { expect, test } from 'vitest';
import { runCli, temporaryFolder } from '../support/cli.ts';
import { consumerSource, SETTINGS } from '../support/project-files.ts';

const project = (consumer, files) =>
  temporaryFolder({ 'splashdown.config.ts': SETTINGS, 'functions/consumers/c.ts': consumerSource(consumer), ...files });

test('--json is the documented report and nothing else, even if the handler prints', async () => {
  const before = `console.log('noise'); if (context.attempt === 1) throw new Error('timeout');`;
  const cwd = await project({ before });
  const input = '\uFEFF{"id":9007199254740993}\r\n\r\n{"id":"9007199254740993"}\r\n';
  const { code, stdout, stderr } = await runCli(['invoke', 'counter', '--json'], { cwd, input });

  const key = '9007199254740993';
  expect(JSON.parse(stdout)).toEqual({
    messages: [
      { tag: 'SEEN', key, outcome: 'handled', attempts: [{ at: 0, error: 'timeout' }, { at: 10 }] },
      { tag: 'SEEN', key, outcome: 'duplicate', attempts: [] },
    ],
    tables: { seen: [{ id: key, times: 1 }] },
    published: [],
    calls: { dynamodb: expect.any(Number), sqs: expect.any(Number) },
  });
  expect(stderr).toMatch(/^noise$/m);
  expect(stderr).toMatch(/"attempt":2,"group":"counter","key":"9007199254740993"/);
  expect(code).toBe(0);
});

test('a person gets a timeline of all 17 attempts, and the rows that changed', async () => {
  const cwd = await project({ before: `if (payload.fail) throw new Error('no \\x1b[2J');` });
  const data = '[{"id":"A1","fail":true},{"id":"A2"}]';
  const { code, stdout } = await runCli(['invoke', 'functions/consumers/c.ts', '--data', data], { cwd });

  expect(stdout).toMatch(/^0s +1 +SEEN +A1 +attempt 1 failed, retry in 10s: no \\u001b\[2J$/m);
  expect(stdout).toMatch(/^4h 45m 40s +1 +SEEN +A1 +attempt 17 failed, dead letter \(exhausted\)/m);
  expect(stdout).toContain('Table seen\n  + id "A2", times 1\n\n1 dead-letter, 1 handled.');
  expect(stdout).not.toContain('\x1b');
  expect(code).toBe(1);
});

test('--messages takes an export of tickets, and bodies that are not JSON or not text', async () => {
  const messages = [
    { tag: 'SEEN', body: '{"id":"A1"}', orderKey: null, id: 'ticket', error: 'ignored' },
    { tag: 'SEEN', bodyBase64: '/w==' },
    { tag: 'SEEN', body: 'not JSON' },
    { tag: 'OTHER', body: '{}' },
  ];
  const cwd = await project({}, { 'in.ndjson': messages.map((message) => JSON.stringify(message)).join('\n') });
  const { code, stdout } = await runCli(['invoke', 'counter', '--messages', 'in.ndjson', '--json'], { cwd });

  const outcomes = JSON.parse(stdout).messages.map(({ outcome }) => outcome);
  expect(outcomes).toEqual(['handled', 'dead-letter', 'dead-letter', 'filtered']);
  expect(code).toBe(1);
});

test('an outage without an end stops at the limit, and says so', async () => {
  const cwd = await project({ before: `throw new DependencyError('down');` });
  const { code, stdout, stderr } = await runCli(['invoke', 'counter', '--data', '{"id":"A1"}', '--limit', '10m'], {
    cwd,
  });

  expect(stdout).toMatch(/failed with no attempt spent: down \(\d+ times, until .*\n\nNo row changed\.\n\n1 waiting\./);
  expect(stderr).toContain('stopped at its limit of virtual time (10m)');
  expect(code).toBe(1);
});

test('a flow prints which group did what and when, and who took what was published', async () => {
  const before = `context.tx.publish({ topic: 'LATER', tag: 'DUE', body: payload, deliverAt: context.now() + 1_800_000 });
    context.tx.publish({ topic: 'NEWS', body: payload });`;
  const cwd = await project(
    { options: `publishes: ['LATER', 'NEWS']`, before },
    { 'later.ts': consumerSource({ group: 'later', tag: 'DUE', options: `topic: 'LATER'` }) },
  );
  const input = '{"body":"{\\"id\\":\\"A1\\"}","at":"1m"}\n{"tag":"LOST","body":"{}","at":"2m"}';
  const args = ['invoke', 'counter', 'later.ts', '--tag', 'SEEN', '--messages', '-'];
  const { code, stdout } = await runCli(args, { cwd, input });

  expect(stdout.replace(/ +/g, ' ').replace(/Calls.*/, '')).toBe(`TIME # GROUP TAG KEY WHAT HAPPENED
1m 1 counter SEEN A1 handled
2m 2 LOST filtered: none of the groups subscribes to it on TOPIC
31m 3 later DUE A1 handled

Table seen
 + id "A1", times 2

Published
 1m counter → no group of this run NEWS {"id":"A1"}
 31m counter → later LATER DUE {"id":"A1"}

2 handled, 1 filtered. \n`);
  expect(code).toBe(0);
});

test.each([
  [['invoke', 'points', '--messages', '-'], 'error: standard input: there is no "body".'],
  [['invoke', 'points', '--data', '{}', '--file', 'x'], "'--data <json>' cannot be used with"],
  [['invok'], 'Did you mean invoke?'],
])('%j is unusable: exit code 2, and no stack', async (args, message) => {
  const { code, stdout, stderr } = await runCli(args, { input: '{"orderId":"A1"}' });

  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^ +at /m);
});
