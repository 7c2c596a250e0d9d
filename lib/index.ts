export type { CompensationContext, Context, Message } from './consumer/context.ts';
export {
  type Consumer,
  type ConsumerOptions,
  consumer,
  type InvocationMiddleware,
  type MessageMiddleware,
} from './consumer/definition.ts';
export type { Tx } from './consumer/tx.ts';
export { defineConfig } from './core/define-config.ts';
export type { Duration } from './core/duration.ts';
export { DependencyError, PermanentError, RetryLater } from './core/errors.ts';
export { type ParseJsonOptions, parseJson } from './core/parse-json.ts';
export { DELAY_LEVELS } from './core/retry-levels.ts';
export { type StateMachine, stateMachine } from './core/state-machine.ts';
