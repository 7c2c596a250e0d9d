// Runs a bundled function in this process, as Lambda would, until the process is killed.
//
//   node lambda-host.mjs BUNDLE TIMEOUT_SECONDS             invokes it again and again, as the schedule does.
//                                                           After SIGTERM it lets the last run end by itself
//   node lambda-host.mjs BUNDLE TIMEOUT_SECONDS QUEUE_URL   feeds it from a queue, as a mapping does
import { randomUUID } from 'node:crypto';
import { pathToFileURL } from 'node:url';

const POLLERS = 4;
const [bundle, timeout, QueueUrl] = process.argv.slice(2);
const { handler } = await import(pathToFileURL(`${bundle}/index.mjs`));

function invoke(event) {
  const deadline = Date.now() + Number(timeout) * 1_000;
  return handler(event, { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => deadline - Date.now() });
}

async function callSqs(action, input) {
  const response = await fetch(process.env.AWS_ENDPOINT_URL_SQS, {
    method: 'POST',
    headers: { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': `AmazonSQS.${action}` },
    body: JSON.stringify({ QueueUrl, ...input }),
  });
  if (!response.ok) throw new Error(`${action} failed: ${await response.text()}`);
  return response.json();
}

async function poll() {
  for (;;) {
    const request = { MaxNumberOfMessages: 10, WaitTimeSeconds: 1, AttributeNames: ['All'] };
    const { Messages = [] } = await callSqs('ReceiveMessage', request);
    if (Messages.length === 0) continue;
    const Records = Messages.map(({ MessageId, ReceiptHandle, Body, Attributes }) => ({
      messageId: MessageId,
      receiptHandle: ReceiptHandle,
      body: Body,
      attributes: Attributes,
      eventSourceARN: `arn:aws:sqs:us-east-1:000000000000:${QueueUrl.split('/').at(-1)}`,
    }));
    const { batchItemFailures } = await invoke({ Records });
    const failed = new Set(batchItemFailures.map(({ itemIdentifier }) => itemIdentifier));
    const done = Messages.filter(({ MessageId }) => !failed.has(MessageId));
    const Entries = done.map(({ ReceiptHandle }, index) => ({ Id: `${index}`, ReceiptHandle }));
    if (Entries.length > 0) await callSqs('DeleteMessageBatch', { Entries });
  }
}

async function schedule() {
  let scheduled = true;
  process.once('SIGTERM', () => {
    scheduled = false;
  });
  while (scheduled) await invoke({ shard: 0 });
  process.exit();
}

await (QueueUrl ? Promise.all(Array.from({ length: POLLERS }, poll)) : schedule());
