import type { VNode } from 'preact';
import type { TicketDetail } from '../../../operations/results.ts';
import { Card } from '../components/card.tsx';
import { Facts } from '../components/facts.tsx';
import { Time } from '../components/time.tsx';

const code = (text?: string): VNode | undefined => (text ? <code>{text}</code> : undefined);

export function MessageCard({ message }: Pick<TicketDetail, 'message'>): VNode {
  const { site, place, properties, deliverAt } = message;
  return (
    <Card title="Message">
      <Facts
        facts={{
          Topic: code(message.topic),
          Tag: code(message.tag),
          Keys: code(message.keys.join(' ')),
          'Order key': code(message.orderKey),
          'Message ID': code(message.messageId),
          'Ticket ID': code(message.id),
          Due: deliverAt !== undefined && <Time at={deliverAt} />,
          Broker: `${site}: ${place.broker}, queue ${place.queue}, offset ${place.offset}`,
          Properties: Object.keys(properties).length > 0 && <Facts facts={properties} />,
        }}
      />
    </Card>
  );
}
