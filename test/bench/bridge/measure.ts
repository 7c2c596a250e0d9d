import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type RunningProcess, startProcess } from '../../support/processes.ts';
import type { Contestant } from './contestants.ts';
import { orderNumberIn } from './orders.ts';
import type { Sink } from './sink.ts';

/** Linux counts a process's time in hundredths of a second. */
const TICK_MICROSECONDS = 10_000;
const STALL_MS = 90_000;
/** The shares of the messages at which the process is read. The last few wait for timers, which is not speed. */
const MARKS = [1 / 3, 2 / 3, 0.99];

export interface Figures {
  /** After the warm-up, which is the first third of the messages. */
  perSecond: number;
  /** For each message after the warm-up, of all the process's threads, in user and kernel mode. */
  cpuMicroseconds: number;
  lastThirdCpuMicroseconds: number;
  /** From the start of the process. */
  overallCpuMicroseconds: number;
  peakMebibytes: number;
  perCall: number;
  firstMessageMs: number;
  duplicates: number;
}

function cpuMicrosecondsOf(pid: number): number {
  const [user, kernel] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return (Number(user) + Number(kernel)) * TICK_MICROSECONDS;
}

const peakMebibytesOf = (pid: number) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;

export const start = ({ command, args, env }: Contestant) => startProcess(command, args, { env });

/** Fails, with what the process wrote, if it ends or stands still first. */
export async function untilDelivered(running: RunningProcess, delivered: () => number, count: number): Promise<void> {
  let ended = false;
  void running.exited.then(() => {
    ended = true;
  });
  for (let [last, movedAt] = [0, Date.now()]; delivered() < count; await sleep(20)) {
    if (delivered() > last) [last, movedAt] = [delivered(), Date.now()];
    if (ended || Date.now() - movedAt > STALL_MS)
      throw new Error(
        `A bridge delivered only ${delivered()} of ${count} messages:\n${running.output().slice(-4_000)}`,
      );
  }
}

/**
 * Runs a contestant until the sink has had each of the orders from 0 to `count` - 1. With `anyMessages`, any `count`
 * messages will do. The process is read from outside, so that Java and Node are measured alike.
 */
export async function measure(contestant: Contestant, sink: Sink, count: number, { anyMessages = false } = {}) {
  const seen = new Uint8Array(count);
  const readings: { at: number; cpu: number; delivered: number }[] = [];
  let [calls, messages, delivered, firstAt] = [0, 0, 0, 0];
  const startedAt = performance.now();
  const running = await start(contestant);
  sink.onCall = (texts) => {
    firstAt ||= performance.now();
    calls++;
    messages += texts.length;
    for (const text of texts) {
      const number = anyMessages ? delivered : orderNumberIn(text);
      if (seen[number] !== 0) continue;
      seen[number] = 1;
      delivered++;
    }
    while (delivered >= count * MARKS[readings.length])
      readings.push({ at: performance.now(), cpu: cpuMicrosecondsOf(running.pid), delivered });
  };
  try {
    await untilDelivered(running, () => delivered, count);
    const [warm, lastThird, end] = readings;
    const cpuSince = (from) => (end.cpu - from.cpu) / (end.delivered - from.delivered);
    return {
      perSecond: ((end.delivered - warm.delivered) * 1_000) / (end.at - warm.at),
      cpuMicroseconds: cpuSince(warm),
      lastThirdCpuMicroseconds: cpuSince(lastThird),
      overallCpuMicroseconds: cpuSince({ cpu: 0, delivered: 0 }),
      peakMebibytes: peakMebibytesOf(running.pid),
      perCall: messages / calls,
      firstMessageMs: firstAt - startedAt,
      duplicates: messages - delivered,
    } satisfies Figures;
  } finally {
    sink.onCall = () => {};
    // Java would see its work through first, and only Node has a profile to write.
    await running.kill(contestant.command === 'java' ? 'SIGKILL' : 'SIGTERM');
  }
}
