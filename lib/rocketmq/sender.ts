export { openSender } from './grpc/sender.ts';
export type { Sender } from './sending.ts';
