import { join } from 'node:path';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { defineCommands } from '../../lib/cli/program.ts';
import { consumerSchema } from '../../lib/topology/consumer-options.ts';
import { settingsSchema } from '../../lib/topology/settings.ts';
import manifest from '../../package.json' with { type: 'json' };
import { runCommand, temporaryFolder } from '../support/cli.ts';
import { exportedDeclarations } from './declarations.ts';

test('the exports and their types are those that were released', async () => {
  const folder = await temporaryFolder();
  const emit = ['--emitDeclarationOnly', '--removeComments', '--outDir', join(folder, 'dist')];
  expect(await runCommand('node_modules/.bin/tsc', ['-p', 'tsconfig.build.json', ...emit])).toMatchObject({ code: 0 });

  const entries = Object.entries(manifest.exports).filter(([, { types }]) => types);
  const sections = entries.map(
    ([path, { types }]) => `// ${join('splashdown', path)}\n${exportedDeclarations(join(folder, types))}`,
  );
  await expect(sections.join('\n')).toMatchFileSnapshot('api/exports.txt');
});

test('the commands and their flags are those that were released', async () => {
  const linesOf = (command: Command, parent = '') => {
    const name = `${parent}${command.name()}`;
    const operands = command.registeredArguments.map((it) => (it.required ? ` <${it.name()}>` : ` [${it.name()}]`));
    return [
      name + operands.join(''),
      ...command.options.map(({ flags }) => `  ${flags}`),
      ...command.commands.flatMap((child) => linesOf(child, `${name} `)),
    ];
  };
  const program = new Command('splashdown');
  defineCommands(program);
  await expect(`${linesOf(program).join('\n')}\n`).toMatchFileSnapshot('api/commands.txt');
});

test("the settings and a consumer's options are those that were released", async () => {
  const linesOf = (schema, path: string) => [
    `${path}${'default' in schema ? ` = ${JSON.stringify(schema.default)}` : ''}`,
    ...(schema.anyOf ?? schema.oneOf ?? []).flatMap((choice) => linesOf(choice, path).slice(1)),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, part]) => linesOf(part, `${path}.${name}`)),
    ...[schema.additionalProperties, schema.items].flatMap((part) => (part ? linesOf(part, `${path}.*`).slice(1) : [])),
  ];
  const lines = Object.entries({ config: settingsSchema, consumer: consumerSchema }).flatMap(([name, schema]) =>
    linesOf(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }), name),
  );
  await expect(`${[...new Set(lines)].join('\n')}\n`).toMatchFileSnapshot('api/settings.txt');
});
