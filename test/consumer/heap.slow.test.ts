import { expect, test } from 'vitest';
import { runCommand } from '../support/cli.ts';

/** The heap of a default function. */
const FLAGS = ['--max-old-space-size=435', '--import', 'tsx', '--input-type=module', '-e'];

/** Ten bodies that repeat one element. `garbageMb` is in the heap when the first schema starts, and is then let go. */
const program = (element: string, bytes: number, garbageMb = 0) => `
  import { consumer } from './lib/index.ts';
  import { invoke } from './lib/testing/invoke.ts';
  import * as z from 'zod';
  const garbage = Array.from({ length: ${garbageMb} }, () => Array(2 ** 17).fill(0.5));
  const id = z.string().refine(() => garbage.splice(0));
  const Lines = z.object({ id, lines: z.array(z.record(z.string(), z.int())) });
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
  const { code, stdout } = await runCommand(process.execPath, [...FLAGS, program(element, bytes)]);
  expect([code, stdout.trim()]).toEqual([0, JSON.stringify(outcomes)]);
});

test("an earlier body's garbage gives a schema no more room", async () => {
  const { code, stdout } = await runCommand(process.execPath, [...FLAGS, program('{501:2}', 1_000_000, 250)]);
  const outcomes = [...Array(10).fill('dead-letter'), ...Array(10).fill('unreadable')];
  expect([code, stdout.trim()]).toEqual([0, JSON.stringify(outcomes)]);
});
