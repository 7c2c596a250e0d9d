import * as z from 'zod/mini';
import { bodyOf } from './answers.ts';
import type { Frame } from './frames.ts';

/** A master and its slaves, and a topic's queues on them. */
export interface RouteBroker {
  name: string;
  cluster: string;
  /** Its address. Undefined while it is down. */
  master?: string;
  slaves: string[];
  /** 0 where the topic's permission forbids it. */
  readQueues: number;
  writeQueues: number;
}

const [WRITABLE, READABLE] = [2, 4];
/** Far past any real topic, so that a damaged count cannot fill the memory. */
const queueCount = z.int().check(z.minimum(0), z.maximum(4_096));
const address = z.string().check(z.regex(/^\S+:(\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])$/));

const routeSchema = z.object({
  brokerDatas: z.array(
    z.object({ brokerName: z.string(), cluster: z.optional(z.string()), brokerAddrs: z.record(z.string(), address) }),
  ),
  queueDatas: z.array(
    z.object({ brokerName: z.string(), perm: z.int(), readQueueNums: queueCount, writeQueueNums: queueCount }),
  ),
});

/** In order of the brokers' names. */
export function readRoute(answer: Frame): RouteBroker[] {
  const { brokerDatas, queueDatas } = bodyOf(answer, routeSchema, 'a route');
  return queueDatas
    .map(({ brokerName: name, perm, readQueueNums, writeQueueNums }) => {
      const { cluster = '', brokerAddrs = {} } = brokerDatas.find(({ brokerName }) => brokerName === name) ?? {};
      const { 0: master, ...slaves } = brokerAddrs;
      const readQueues = perm & READABLE ? readQueueNums : 0;
      const writeQueues = perm & WRITABLE ? writeQueueNums : 0;
      return { name, cluster, master, slaves: Object.values(slaves), readQueues, writeQueues };
    })
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}
