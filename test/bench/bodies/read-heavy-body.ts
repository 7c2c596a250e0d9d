// Reads one of HEAVY_BODIES in a process of its own, and prints what came of it and the memory that it took.
import { GCProfiler, getHeapStatistics } from 'node:v8';
import { consumer } from '../../../lib/index.ts';
import { readPayload } from '../../../lib/lambda/consumer/read-payload.ts';
import { HEAVY_BODIES } from './heavy-bodies.ts';

const { text, schema } = HEAVY_BODIES[process.argv[2]];
const body = Buffer.from(text());
const group = consumer({ group: 'heavy', topic: 'T' }).on('*', schema, { key: () => 'key', handle() {} });
const used = () => getHeapStatistics().used_heap_size + getHeapStatistics().external_memory;

gc();
const before = used();
const profiler = new GCProfiler();
profiler.start();
const reading = await readPayload(group, group.routes[0], { properties: {} }, body);
// The heap is fullest just before a collection.
const fullest = profiler
  .stop()
  .statistics.map(({ beforeGC: { heapStatistics } }) => heapStatistics.usedHeapSize + heapStatistics.externalMemory);
const peak = Math.max(used(), ...fullest) - before;
gc();
console.log(JSON.stringify({ bytes: body.length, peak, kept: used() - before, ticket: reading.unreadable?.message }));
