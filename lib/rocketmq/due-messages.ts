import { DELIVER_AT_PROPERTY, isDue } from '../core/outgoing-message.ts';
import { BrokerError, hasProblem } from './broker-error.ts';
import type { Sender } from './sending.ts';

const isTimerOff = (error: unknown): boolean =>
  hasProblem(error, 'failed') && error.message.includes('timerWheelEnable');

/**
 * For gRPC, where only a DELAY topic takes a delivery time, and only while the broker's timer is on. A message that is
 * due needs neither, so it goes as a plain one if it must.
 */
export function sendingDueMessages({ send, close }: Sender): Sender {
  return {
    close,
    async send(message, onBroker) {
      const { deliverAt, ...plain } = message;
      if (deliverAt === undefined || !isDue(message, Date.now())) return send(message, onBroker);
      try {
        return await send(message, onBroker);
      } catch (first) {
        if (!isTimerOff(first) && !hasProblem(first, 'refused')) throw first;
        const properties = { ...plain.properties, [DELIVER_AT_PROPERTY]: String(deliverAt) };
        return send({ ...plain, properties }, onBroker).catch((error) => {
          if (!isTimerOff(first) || !hasProblem(error, 'refused')) throw error;
          const advice = "The broker's timer is off too. Set timerWheelEnable=true, or use a NORMAL topic.";
          throw new BrokerError('refused', `${error.message} ${advice}`, { cause: first });
        });
      }
    },
  };
}
