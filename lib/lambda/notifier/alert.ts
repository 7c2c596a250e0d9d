import * as z from 'zod/mini';
import type { Alarm } from '../../alarms/alarm-spec.ts';
import { clip } from '../../core/error-report.ts';
import { readJson } from './read-json.ts';

/** One change of an alarm, as a plain webhook gets it. */
export interface Alert {
  /** `notice`: something was published to the topic that is no alarm. */
  state: 'firing' | 'recovered' | 'notice';
  /** The alarm's name in CloudWatch. */
  alarm?: string;
  title: string;
  priority: 1 | 2;
  group?: string;
  /** ISO 8601. */
  at: string;
  error?: string;
  key?: string;
  command?: string;
  runbook?: string;
}

const alarmMessageSchema = z.object({
  AlarmName: z.string(),
  NewStateValue: z.string(),
  OldStateValue: z.string(),
  StateChangeTime: z.string().check(z.refine((time) => !Number.isNaN(Date.parse(time)))),
});

/** Undefined for a change that is no news, such as a new alarm finding that all is well. */
export function readAlert(body: string, alarms: ReadonlyMap<string, Alarm>, sentAt: number): Alert | undefined {
  const message = readJson(alarmMessageSchema, body);
  if (!message) return { state: 'notice', title: clip(body, 300), priority: 1, at: new Date(sentAt).toISOString() };
  const { AlarmName, NewStateValue, OldStateValue, StateChangeTime } = message;
  const recovered = NewStateValue === 'OK' && OldStateValue === 'ALARM';
  if (NewStateValue !== 'ALARM' && !recovered) return undefined;
  // A team may point its own alarms at the topic. Nothing says that they can wait.
  const { title = AlarmName, priority = 1, group, command, runbook } = alarms.get(AlarmName) ?? {};
  const alert = { alarm: AlarmName, title, priority, group, at: new Date(StateChangeTime).toISOString() };
  return recovered ? { state: 'recovered', ...alert } : { state: 'firing', ...alert, command, runbook };
}
