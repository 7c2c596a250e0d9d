import { randomUUID } from 'node:crypto';
import { SQS } from '@aws-sdk/client-sqs';
import { expect, test } from 'vitest';
import { type BackEnd, type Differences, useBackEnd } from './aws-back-end.ts';

const MIB = 1_048_576;
const FIFO = { FifoQueue: 'true', ContentBasedDeduplication: 'true' };
const ONE = { MaxNumberOfMessages: 1 };
const text = (StringValue) => ({ DataType: 'String', StringValue });
const entries = (list) => list.map((entry, at) => ({ Id: `e${at}`, ...entry }));
const outcome = ({ Successful = [], Failed = [] }) => [Successful, Failed].map((list) => list.map(({ Id }) => Id));
const statusOf = (call) => call.catch((error) => error).then((result) => result.$metadata?.httpStatusCode ?? result);
const refused = (call) => expect(call).rejects.toMatchObject({ $metadata: { httpStatusCode: 400 } });

/** A new queue, and short ways to use it. */
export async function openQueue(sqs: SQS, Attributes: Record<string, string> = {}) {
  const QueueName = randomUUID() + (Attributes.FifoQueue ? '.fifo' : '');
  const { QueueUrl } = await sqs.createQueue({ QueueName, Attributes });
  const attributes = async () => (await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ['All'] })).Attributes;
  const send = (MessageBody, more = {}) => sqs.sendMessage({ QueueUrl, MessageBody, ...more });
  const everything = { MaxNumberOfMessages: 10, MessageSystemAttributeNames: ['All'], MessageAttributeNames: ['All'] };
  const receive = async (more = {}) => (await sqs.receiveMessage({ QueueUrl, ...everything, ...more })).Messages ?? [];
  return {
    QueueName,
    QueueUrl,
    arn: (await attributes()).QueueArn,
    attributes,
    send,
    /** A body's first letter is its group. */
    async sendInGroups(...bodies) {
      for (const body of bodies) await send(body, { MessageGroupId: body[0] });
    },
    sendBatch: (list) => sqs.sendMessageBatch({ QueueUrl, Entries: entries(list) }),
    receive,
    bodies: async (more = {}) => (await receive(more)).map(({ Body }) => Body),
    remove: ({ ReceiptHandle }) => sqs.deleteMessage({ QueueUrl, ReceiptHandle }),
    hide: ({ ReceiptHandle }, VisibilityTimeout) =>
      sqs.changeMessageVisibility({ QueueUrl, ReceiptHandle, VisibilityTimeout }),
  };
}

export async function openRedrivenQueue(sqs: SQS, maxReceiveCount: number, attributes = {}) {
  const deadLetters = await openQueue(sqs, { ...attributes, VisibilityTimeout: '300' });
  const RedrivePolicy = JSON.stringify({ deadLetterTargetArn: deadLetters.arn, maxReceiveCount });
  return { ...(await openQueue(sqs, { ...attributes, RedrivePolicy })), deadLetters };
}

export function sqsContract(start: () => Promise<BackEnd>, differences: Differences = {}): void {
  let backEnd: BackEnd;
  let sqs: SQS;
  const { compare } = useBackEnd(start, differences, (started) => {
    backEnd = started;
    sqs = new SQS({ ...started.aws, maxAttempts: 1 });
  });

  async function drainOneByOne(queue) {
    const seen = [];
    for (let [message] = await queue.receive(ONE); message; [message] = await queue.receive(ONE)) {
      seen.push(message.Body);
      await queue.remove(message);
    }
    return seen;
  }

  test('a body and its attributes come back unchanged, with their digests', async () => {
    const queue = await openQueue(sqs);
    const MessageAttributes = { s: text('v'), b: { DataType: 'Binary', BinaryValue: Uint8Array.of(0, 255) } };
    const sent = await queue.send('中文 🚀\n', { MessageAttributes });
    const MD5OfMessageAttributes = '870a390e1932cb4398adb471b531bb54';
    expect(sent).toMatchObject({ MD5OfMessageAttributes });
    expect(await queue.receive()).toMatchObject([
      { MessageId: sent.MessageId, Body: '中文 🚀\n', MessageAttributes, MD5OfMessageAttributes },
    ]);
  });

  test('attributes come only when asked for', async () => {
    const queue = await openQueue(sqs);
    await queue.send('x', { MessageAttributes: { s: text('v') } });
    const { Messages } = await sqs.receiveMessage({ QueueUrl: queue.QueueUrl });
    expect(Messages).toHaveLength(1);
    expect({ ...Messages[0].Attributes, ...Messages[0].MessageAttributes }).toEqual({});
  });

  test('a FIFO message has its system attributes', async () => {
    const queue = await openQueue(sqs, FIFO);
    await queue.send('x', { MessageGroupId: 'g', MessageDeduplicationId: 'd' });
    const digits = expect.stringMatching(/^\d+$/);
    expect((await queue.receive())[0].Attributes).toMatchObject({
      SentTimestamp: digits,
      ApproximateFirstReceiveTimestamp: digits,
      SequenceNumber: digits,
      ApproximateReceiveCount: '1',
      MessageGroupId: 'g',
      MessageDeduplicationId: 'd',
    });
  });

  test('a queue that does not exist is named as the cause', async () => {
    const { QueueUrl } = await openQueue(sqs);
    await expect(sqs.sendMessage({ QueueUrl: `${QueueUrl}x`, MessageBody: 'x' })).rejects.toMatchObject({
      name: 'QueueDoesNotExist',
    });
  });

  test('a message comes back after its visibility timeout, with a new handle and count', async () => {
    const queue = await openQueue(sqs, { VisibilityTimeout: '1' });
    await queue.send('x');
    const [first] = await queue.receive();
    await backEnd.pass(1);
    const [second] = await queue.receive();
    expect(second.Attributes.ApproximateReceiveCount).toBe('2');
    expect(second.ReceiptHandle).not.toBe(first.ReceiptHandle);
  });

  test('a visibility change extends and releases, for that receive only', async () => {
    const queue = await openQueue(sqs, { VisibilityTimeout: '2' });
    await queue.send('x');
    const [message] = await queue.receive();
    await queue.hide(message, 60);
    await backEnd.pass(2);
    expect(await queue.bodies()).toEqual([]);
    await queue.hide(message, 0);
    expect(await queue.bodies()).toEqual(['x']);
    await backEnd.pass(2);
    expect(await queue.bodies()).toEqual(['x']);
  });

  compare('a message cannot be hidden beyond 12 hours from its receive', [400, 400], async () => {
    const queue = await openQueue(sqs);
    await queue.send('x');
    const [message] = await queue.receive();
    await queue.hide(message, 43_000);
    return [await statusOf(queue.hide(message, 43_201)), await statusOf(queue.hide(message, 43_200))];
  });

  test('a bad handle fails its own entry of a visibility batch', async () => {
    const queue = await openQueue(sqs);
    await queue.send('x');
    const handles = [(await queue.receive())[0].ReceiptHandle, 'nonsense'];
    const Entries = entries(handles.map((ReceiptHandle) => ({ ReceiptHandle, VisibilityTimeout: 0 })));
    expect(outcome(await sqs.changeMessageVisibilityBatch({ ...queue, Entries }))).toEqual([['e0'], ['e1']]);
    expect(await queue.bodies()).toEqual(['x']);
  });

  test('a batch delete removes its entries and no others', async () => {
    const queue = await openQueue(sqs, { VisibilityTimeout: '2' });
    await queue.sendBatch(['a', 'b', 'c'].map((MessageBody) => ({ MessageBody })));
    const doomed = (await queue.receive()).filter(({ Body }) => Body !== 'b');
    expect(outcome(await sqs.deleteMessageBatch({ ...queue, Entries: entries(doomed) }))).toEqual([['e0', 'e1'], []]);
    await backEnd.pass(2);
    expect(await queue.bodies()).toEqual(['b']);
  });

  test('of 50 receives at once, one gets the message', async () => {
    const queue = await openQueue(sqs);
    await queue.send('x');
    expect((await Promise.all(Array.from({ length: 50 }, () => queue.bodies()))).flat()).toEqual(['x']);
  });

  test('FIFO: a message in flight blocks its own group only', async () => {
    const queue = await openQueue(sqs, FIFO);
    await queue.sendInGroups('a1', 'a2');
    const [first] = await queue.receive(ONE);
    await queue.sendInGroups('b1');
    expect(await queue.bodies()).toEqual(['b1']);
    await queue.remove(first);
    expect(await queue.bodies()).toEqual(['a2']);
  });

  test('FIFO: one receive has several of a group, and blocks it until all are settled', async () => {
    const queue = await openQueue(sqs, FIFO);
    await queue.sendInGroups('a1', 'a2', 'a3');
    const batch = await queue.receive({ MaxNumberOfMessages: 2 });
    expect(batch).toMatchObject([{ Body: 'a1' }, { Body: 'a2' }]);
    await queue.remove(batch[0]);
    expect(await queue.bodies()).toEqual([]);
  });

  test('FIFO: order survives a visibility timeout', async () => {
    const queue = await openQueue(sqs, FIFO);
    await queue.sendInGroups('a1', 'a2', 'a3', 'a4');
    await queue.receive({ MaxNumberOfMessages: 3, VisibilityTimeout: 1 });
    await backEnd.pass(1);
    expect(await drainOneByOne(queue)).toEqual(['a1', 'a2', 'a3', 'a4']);
  });

  test('FIFO: released followers wait for the message before them', async () => {
    const queue = await openQueue(sqs, FIFO);
    await queue.sendInGroups('a1', 'a2', 'a3', 'a4');
    const [first, ...followers] = await queue.receive({ MaxNumberOfMessages: 3 });
    for (const follower of followers) await queue.hide(follower, 0);
    expect(await queue.bodies()).toEqual([]);
    await queue.hide(first, 0);
    expect(await drainOneByOne(queue)).toEqual(['a1', 'a2', 'a3', 'a4']);
  });

  test('FIFO: a repeated deduplication ID succeeds and adds nothing, even after a delete', async () => {
    const queue = await openQueue(sqs, { FifoQueue: 'true' });
    const ids = { MessageGroupId: 'g', MessageDeduplicationId: 'd' };
    await queue.send('first', ids);
    await queue.send('second', ids);
    expect(await drainOneByOne(queue)).toEqual(['first']);
    await queue.send('third', ids);
    expect(await queue.bodies()).toEqual([]);
  });

  test('FIFO: deduplication by content', async () => {
    const queue = await openQueue(sqs, FIFO);
    await queue.sendInGroups('a1', 'a1');
    expect(await drainOneByOne(queue)).toEqual(['a1']);
  });

  compare('FIFO: deduplication can be scoped to the group', ['a', 'b'], async () => {
    const scoped = { DeduplicationScope: 'messageGroup', FifoThroughputLimit: 'perMessageGroupId' };
    const queue = await openQueue(sqs, { FifoQueue: 'true', ...scoped });
    for (const group of ['a', 'b', 'a'])
      await queue.send(group, { MessageGroupId: group, MessageDeduplicationId: 'd' });
    return (await drainOneByOne(queue)).sort();
  });

  test('FIFO: a message needs valid IDs and has no delay', async () => {
    const queue = await openQueue(sqs, { FifoQueue: 'true' });
    const ids = { MessageGroupId: 'g', MessageDeduplicationId: 'd' };
    for (const wrong of [
      { MessageGroupId: undefined },
      { MessageDeduplicationId: undefined },
      { MessageGroupId: 'g'.repeat(129) },
      { MessageGroupId: '中' },
      { DelaySeconds: 5 },
    ]) {
      await refused(queue.send('x', { ...ids, ...wrong }));
    }
  });

  test('redrive moves a message on the receive after the last allowed one', async () => {
    const queue = await openRedrivenQueue(sqs, 2);
    const MessageAttributes = { s: text('v') };
    const { MessageId } = await queue.send('x', { MessageAttributes });
    for (let receive = 0; receive < 2; receive++) await queue.hide((await queue.receive())[0], 0);
    expect(await queue.deadLetters.bodies()).toEqual([]);
    expect(await queue.bodies()).toEqual([]);
    expect(await queue.deadLetters.receive({ WaitTimeSeconds: 10 })).toMatchObject([{ MessageId, MessageAttributes }]);
  });

  test('FIFO: redrive lets the successors overtake', async () => {
    const queue = await openRedrivenQueue(sqs, 1, FIFO);
    await queue.sendInGroups('a1', 'a2');
    await queue.hide((await queue.receive(ONE))[0], 0);
    expect([...(await queue.bodies(ONE)), ...(await queue.bodies(ONE))]).toEqual(['a2']);
    expect(await queue.deadLetters.bodies({ WaitTimeSeconds: 10 })).toEqual(['a1']);
  });

  test('a delay hides a message, for at most 900 s', async () => {
    const queue = await openQueue(sqs);
    await queue.send('soon', { DelaySeconds: 1 });
    await queue.send('late', { DelaySeconds: 900 });
    await backEnd.pass(1);
    expect(await queue.bodies()).toEqual(['soon']);
    await refused(queue.send('x', { DelaySeconds: 901 }));
  });

  test('a message has at most 1 MiB', async () => {
    const queue = await openQueue(sqs);
    await queue.send('x'.repeat(MIB));
    await refused(queue.send('x'.repeat(MIB + 1)));
  });

  compare('MaximumMessageSize counts bytes and attributes', { statuses: [400, 400], stored: 0 }, async () => {
    const queue = await openQueue(sqs, { MaximumMessageSize: '1024' });
    const statuses = [
      await statusOf(queue.send('中'.repeat(400))),
      await statusOf(queue.send('x'.repeat(1_000), { MessageAttributes: { s: text('v'.repeat(100)) } })),
    ];
    return { statuses, stored: (await drainOneByOne(queue)).length };
  });

  test('a batch has at most 10 entries with distinct IDs, and 1 MiB', async () => {
    const queue = await openQueue(sqs);
    await refused(queue.sendBatch(Array(11).fill({ MessageBody: 'x' })));
    await refused(queue.sendBatch(Array(2).fill({ Id: 'a', MessageBody: 'x' })));
    await refused(queue.sendBatch(Array(2).fill({ MessageBody: 'x'.repeat(600 * 1_024) })));
    expect(await queue.bodies()).toEqual([]);
  });

  test('a body is not empty, and has neither NUL nor U+FFFF', async () => {
    const queue = await openQueue(sqs);
    for (const body of ['', 'a\u0000', 'a\uffff']) await refused(queue.send(body));
  });

  test('an invalid body fails its own entry of a batch', async () => {
    const queue = await openQueue(sqs);
    const result = await queue.sendBatch([{ MessageBody: 'a\u0000' }, { MessageBody: 'ok' }]);
    expect(outcome(result)).toEqual([['e1'], ['e0']]);
    expect(await queue.bodies()).toEqual(['ok']);
  });

  test('a message has at most 10 attributes, and none is empty', async () => {
    const queue = await openQueue(sqs);
    const eleven = Object.fromEntries(Array.from({ length: 11 }, (_, at) => [`a${at}`, text('v')]));
    await refused(queue.send('x', { MessageAttributes: eleven }));
    await refused(queue.send('x', { MessageAttributes: { a: text('') } }));
  });

  test('a long poll of an empty queue waits', async () => {
    const queue = await openQueue(sqs);
    const before = backEnd.now();
    expect(await queue.bodies({ WaitTimeSeconds: 1 })).toEqual([]);
    expect(backEnd.now() - before).toBeGreaterThan(900);
  });

  async function pollThrough(queue, event) {
    const before = backEnd.now();
    const poll = queue.bodies({ WaitTimeSeconds: 20 });
    await queue.attributes();
    await event();
    const bodies = await poll;
    return backEnd.now() - before < 19_000 ? bodies : 'not woken';
  }

  test('a long poll wakes on a send', async () => {
    const queue = await openQueue(sqs);
    expect(await pollThrough(queue, () => queue.send('x'))).toEqual(['x']);
  });

  test('a long poll wakes on a visibility timeout', async () => {
    const queue = await openQueue(sqs, { VisibilityTimeout: '1' });
    await queue.send('x');
    await queue.receive();
    expect(await pollThrough(queue, () => backEnd.pass(1))).toEqual(['x']);
  });

  test('a long poll wakes when a FIFO group is unblocked', async () => {
    const queue = await openQueue(sqs, FIFO);
    await queue.sendInGroups('a1', 'a2');
    const [first] = await queue.receive(ONE);
    expect(await pollThrough(queue, () => queue.remove(first))).toEqual(['a2']);
  });

  test('visible, hidden and delayed messages are counted apart', async () => {
    const queue = await openQueue(sqs);
    await queue.sendBatch([0, 0, 0, 0, 0, 60].map((DelaySeconds) => ({ MessageBody: 'x', DelaySeconds })));
    await queue.receive({ MaxNumberOfMessages: 2 });
    expect(await queue.attributes()).toMatchObject({
      ApproximateNumberOfMessages: '3',
      ApproximateNumberOfMessagesNotVisible: '2',
      ApproximateNumberOfMessagesDelayed: '1',
    });
  });
}
