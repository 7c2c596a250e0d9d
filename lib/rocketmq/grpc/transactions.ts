import type { HalfMessage } from '../../core/outgoing-message.ts';
import type { Connection } from '../connection.ts';
import type { HalfSender } from '../sending.ts';
import type { Link } from './link.ts';
import { definition, service } from './protocol.ts';
import { openProducer } from './sender.ts';
import { resource } from './session.ts';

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
        .setTopic(resource(topic, connection.namespace))
        .setMessageId(messageId)
        .setTransactionId(transactionId)
        .setSource(source)
        .setResolution(outcome === 'committed' ? TransactionResolution.COMMIT : TransactionResolution.ROLLBACK);
      await link.call((stub, ...rest) => stub.endTransaction(request, ...rest));
    };

  const { send, close } = await openProducer(connection, topic, (command, link) => {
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

  return {
    close,
    async sendHalf(message, onBroker) {
      const { messageId, transactionId, link } = await send(message, { transactional: true, onBroker });
      const end = ending(link, messageId, transactionId, TransactionSource.SOURCE_CLIENT);
      return { messageId, properties: message.properties ?? {}, end };
    },
  };
}
