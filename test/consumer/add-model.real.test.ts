import { onTestFinished, test } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { startEmbeddedAws } from '../../lib/local/aws/embedded-aws.ts';
import { startDynoxide } from '../support/real-aws.ts';
import { addsMatchTheModel } from './add-model.ts';

test('on dynoxide, merged adds do what the same adds would do one by one', async () => {
  const embedded = await startEmbeddedAws({ clock: systemClock });
  onTestFinished(embedded.stop);
  const dynoxide = await startDynoxide();
  onTestFinished(dynoxide.stop);
  await addsMatchTheModel({ sqs: embedded.aws, dynamodb: dynoxide.aws }, 15);
});
