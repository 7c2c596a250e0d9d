import type { HalfMessage } from '../../core/outgoing-message.ts';
import type { Connection } from '../connection.ts';
import type { HalfSender } from '../sending.ts';
import type { Link } from './link.ts';
import { resourceIn } from './naming.ts';
import { definition, service } from './protocol.ts';
import { openProducer, type ProducerSession } from './sender.ts';

const { TransactionResolution, TransactionSource } = definition;

/** For a TRANSACTION topic. The broker asks any producer of the topic about any half message that was left open. */
export async function openHalfSender(
  connection: Connection,
  topic: string,
  onCheckBack: (half: HalfMessage) => void,
): Promise<HalfSender> {
  const ending =
    (link: Link, messageId: string, transactionId: string, source: number): HalfMessage['end'] =>
    async (outcome) => {
      const request = new service.EndTransactionRequest()
        .setTopic(resourceIn((await opening).naming, topic))
        .setMessageId(messageId)
        .setTransactionId(transactionId)
        .setSource(source)
        .setResolution(outcome === 'committed' ? TransactionResolution.COMMIT : TransactionResolution.ROLLBACK);
      await link.call((stub, ...rest) => stub.endTransaction(request, ...rest));
    };

  // A check-back can come before this resolves.
  const opening: Promise<ProducerSession> = openProducer(connection, topic, (command, link) => {
    const check = command.getRecoverOrphanedTransactionCommand();
    const message = check?.getMessage();
    if (!check || !message) return;
    const messageId = message.getSystemProperties()?.getMessageId() ?? '';
    onCheckBack({
      messageId,
      properties: Object.fromEntries(message.getUserPropertiesMap().getEntryList()),
      end: ending(link, messageId, check.getTransactionId(), TransactionSource.SOURCE_SERVER_CHECK),
    });
  });
  const { send, close } = await opening;

  return {
    close,
    async sendHalf(message, onBroker) {
      const { messageId, transactionId, link } = await send(message, { transactional: true, onBroker });
      const end = ending(link, messageId, transactionId, TransactionSource.SOURCE_CLIENT);
      return { messageId, properties: message.properties ?? {}, end };
    },
  };
}
