export type { MessageOutcome, MessageReport, StepReport } from '../local/journal.ts';
export type { PublishedReport, RunReport } from '../local/run-report.ts';
export { type InvokeOptions, type InvokeResult, invoke, type TestMessage, type TestTicket } from './invoke.ts';
