import { expect, test } from 'vitest';
import { runCommand } from '../support/cli.ts';

/** Ten bodies that repeat one element, in a process with the heap of a default function. */
const program = (element: string, bytes: number) => `
  import { consumer } from './lib/index.ts';
  import { invoke } from './lib/testing/invoke.ts';
  import * as z from 'zod';
  const Lines = z.object({ id: z.string(), lines: z.array(z.record(z.string(), z.int())) });
  const group = consumer({ group: 'g', topic: 'T' }).on('X', Lines, { key: ({ id }) => id, handle() {} });
  const lines = Array(${Math.floor(bytes / (element.length + 1))}).fill('${element}').join();
  const messages = [...'abcdefghij'].map((id) => ({ body: Buffer.from(\`{"id":"\${id}","lines":[\${lines}]}\`) }));
  const run = await invoke(group, { messages });
  console.log(JSON.stringify([...run.messages.map(({ outcome }) => outcome), ...run.tickets.map(({ reason }) => reason)]));
`;

test.each([
  ['{}', 4_000_000, Array(10).fill('handled')],
  ['{501:2}', 100_000, Array(10).fill('handled')],
  ['{501:2}', 1_000_000, [...Array(10).fill('dead-letter'), ...Array(10).fill('unreadable')]],
])('ten lists of %s, of %i bytes each, do not exhaust the heap', async (element, bytes, outcomes) => {
  const flags = ['--max-old-space-size=435', '--import', 'tsx', '--input-type=module', '-e'];
  const { code, stdout } = await runCommand(process.execPath, [...flags, program(element, bytes)]);
  expect([code, stdout.trim()]).toEqual([0, JSON.stringify(outcomes)]);
});
