import { readdir } from 'node:fs/promises';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { table } from '../../lib/cli/terminal.ts';
import { type Comparison, figure } from './benchmark.ts';

// Usage: npm run bench -- [--json] [NAME…]

Object.assign(process.env, {
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-east-1',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
});

const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
const known = (await readdir(new URL('.', import.meta.url))).flatMap(
  (file) => file.match(/^(.+)\.bench\.ts$/)?.[1] ?? [],
);
const unknown = positionals.find((name) => !known.includes(name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Use ${known.join(', ')}.`);
  process.exit(2);
}

function judged(comparison: Comparison) {
  const { measured, against, target } = comparison;
  const ratio = measured / against.measured;
  return {
    ...comparison,
    ratio,
    met: target && ('atLeast' in target ? ratio >= target.atLeast : ratio <= target.atMost),
  };
}

const results: ReturnType<typeof judged>[] = [];
for (const name of positionals.length > 0 ? positionals : known) {
  console.error(`Running ${name}…`);
  const { default: benchmark } = await import(`./${name}.bench.ts`);
  results.push(...(await benchmark()).map(judged));
}

const machine = `Node ${process.versions.node}, ${cpus().length} × ${cpus()[0].model}`;
const rows = results.map(({ work, unit, measured, against, ratio, target, met }) => [
  work,
  `${figure(measured)} ${unit}`,
  `${against.name}: ${figure(against.measured)}`,
  `${ratio.toFixed(2)}×`,
  target ? `${'atLeast' in target ? `≥ ${target.atLeast}` : `≤ ${target.atMost}`} ${met ? 'met' : 'MISSED'}` : '',
]);
const notes = results.flatMap(({ work, note }) => (note ? `${work}: ${note}` : []));
const text = [table(['Work', 'Measured', 'Against', 'Ratio', 'Target'], rows), ...notes, machine].flat().join('\n');
console.log(values.json ? JSON.stringify({ machine, results }, null, 2) : text);
