import type { Command } from 'commander';
import { examples } from '../run-program.ts';
import { print, safe } from '../terminal.ts';

const NEXT_STEPS = [
  'npm test',
  `npm run -s splashdown -- invoke points --data '{"orderId":"A1","userId":"u1","cents":1250}'`,
  'npm run -s splashdown -- add GROUP --topic TOPIC',
  'npm run synth',
];

export function addInitCommand(program: Command): void {
  program
    .command('init')
    .summary('make a new project')
    .description('Makes a project with the example consumers, their tests, the CDK app and a deploy workflow.')
    .argument('<dir>', 'a folder that is new or empty')
    .option('--no-install', 'do not run npm install')
    .addHelpText('after', examples('init my-shop'))
    .action(async (dir: string, { install }: { install: boolean }) => {
      const { initProject } = await import('../../project/scaffold/init-project.ts');
      await initProject(dir, install);
      const steps = [`cd ${JSON.stringify(dir)}`, ...(install ? [] : ['npm install']), ...NEXT_STEPS];
      print(`Made a project in ${safe(dir)}. Next:\n\n${steps.map((step) => `  ${safe(step)}`).join('\n')}`);
    });
}
