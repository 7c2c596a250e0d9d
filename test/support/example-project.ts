import { cp, mkdtemp, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { SettingsInput } from '../../lib/topology/settings.ts';
import example from '../../splashdown.config.ts';
import { CHECKOUT, type Finished, runCommand } from './cli.ts';

const COPIED = ['bin/app.ts', 'cdk.json', 'functions/consumers', 'functions/shop'];
const QUIET_CDK = { CDK_DISABLE_CLI_TELEMETRY: 'true', CDK_DISABLE_VERSION_CHECK: 'true', NO_COLOR: '1' };

export interface ExampleProject {
  root: string;
  write(file: string, text: string): Promise<void>;
  /** The CDK CLI, with the project's own app. */
  cdk(args: string[], env?: NodeJS.ProcessEnv): Promise<Finished>;
  remove(): Promise<void>;
}

/** A copy of the example that a test may change, with other settings if it gives them. */
export async function copyExample(settings: Partial<SettingsInput> = {}): Promise<ExampleProject> {
  const root = await realpath(await mkdtemp(join(tmpdir(), 'splashdown-example-')));
  const write: ExampleProject['write'] = (file, text) => writeFile(join(root, file), text);
  for (const path of COPIED) await cp(join(CHECKOUT, path), join(root, path), { recursive: true });
  await symlink(join(CHECKOUT, 'node_modules'), join(root, 'node_modules'));
  await write('package.json', JSON.stringify({ type: 'module' }));
  await write('tsconfig.json', JSON.stringify({ extends: join(CHECKOUT, 'tsconfig.json'), include: ['bin'] }));
  await write('splashdown.config.ts', `export default ${JSON.stringify({ ...example, ...settings })};`);
  return {
    root,
    write,
    cdk: (args, env) =>
      runCommand(join(CHECKOUT, 'node_modules/.bin/cdk'), [...args, '--no-notices'], {
        cwd: root,
        env: { ...QUIET_CDK, CDK_HOME: join(root, '.cdk'), ...env },
      }),
    remove: () => rm(root, { recursive: true }),
  };
}
