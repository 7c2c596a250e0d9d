import { onTestFinished, test } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { startEmbeddedAws } from '../../lib/local/aws/embedded-aws.ts';
import { addsMatchTheModel } from './add-model.ts';

test('merged adds do what the same adds would do one by one', async () => {
  const { aws, stop } = await startEmbeddedAws({ clock: systemClock });
  onTestFinished(stop);
  await addsMatchTheModel({ sqs: aws, dynamodb: aws }, 40);
});
