export { openHalfSender } from './grpc/transactions.ts';
export type { HalfSender } from './sending.ts';
