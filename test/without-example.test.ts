import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';

// Users delete the example shop, so the library's tests have a project of their own in test/support/project.

const ABOUT_THE_EXAMPLE = /^test\/(example\/|shop\/|demo\/|docs\.slow\.test\.ts$)/;
const EXAMPLE = /^(splashdown\.config\.ts$|functions\/(?!pipeline\/)|demo\/)/;
const THIS_FILE = 'test/without-example.test.ts';

const RELATIVE_PATH = /['"`](\.\.?\/[^'"`]*)/g;
const NAMED = [
  // Only the example has these folders.
  /(?<=['"`])(functions\/shop|demo)\/[^'"`]*/g,
  // A path that is read from the checkout.
  /(?<=(\b(readFile|readFileSync|readdir|readdirSync|cp)\(|(CHECKOUT|process\.cwd\(\)),)\s*['"`])(splashdown\.config\.ts|functions(?!\/pipeline))[^'"`]*/g,
  // These copy the example into a new project.
  /\b(writeProject|initProject)(?=\()/g,
];
/** Every project has such paths. They are the example's unless they are mere labels, or the test has its own project. */
const FUNCTION_FILE = /(?<=(?<!file: )['"`])functions\/(consumers|producers)(?![\w/.-]*: )[^'"`]*/g;
const OWN_PROJECT = /\b(temporaryFolder|copyProject|TEST_PROJECT)\b/;

function usesOfExample(file: string, source: string): string[] {
  const imported = [...source.matchAll(RELATIVE_PATH)]
    .map(([, path]) => posix.join(posix.dirname(file), path))
    .filter((path) => EXAMPLE.test(path) || ABOUT_THE_EXAMPLE.test(path));
  const patterns = OWN_PROJECT.test(source) ? NAMED : [...NAMED, FUNCTION_FILE];
  return [...new Set([...imported, ...patterns.flatMap((pattern) => source.match(pattern) ?? [])])];
}

test("no test of the library imports or names the example's files", () => {
  const files = readdirSync('test', { recursive: true, encoding: 'utf8' })
    .map((path) => `test/${path.replaceAll('\\', '/')}`)
    .filter((file) => /\.(ts|[cm]?js)$/.test(file) && file !== THIS_FILE && !ABOUT_THE_EXAMPLE.test(file));
  const uses = files.flatMap((file) => usesOfExample(file, readFileSync(file, 'utf8')).map((use) => `${file}: ${use}`));

  expect(files).toContain('test/support/cli.ts');
  expect(uses, 'Use test/support/test-project.ts, or move the test to test/shop').toEqual([]);
});

test.each([
  ["import example from '../../splashdown.config.ts';", ['splashdown.config.ts']],
  ["await import('../../functions/producers/create-order.ts');", ['functions/producers/create-order.ts']],
  ["import { openAccount } from '../shop/account.ts';", ['test/shop/account.ts']],
  ["temporaryFolder({ settings: readFileSync('splashdown.config.ts') });", ['splashdown.config.ts']],
  ["temporaryFolder(); join(CHECKOUT, 'functions/consumers');", ['functions/consumers']],
  ["startRealStage(['functions/consumers/points.ts']);", ['functions/consumers/points.ts']],
  ["startProcess('tsx', ['demo/main.ts']);", ['demo/main.ts']],
  ['await writeProject(cwd, version);', ['writeProject']],
  ["expect(error).toContain('functions/consumers/points.ts: uses.stock names no table');", []],
  ["import { handler } from '../../functions/pipeline/drain.ts';", []],
  ["temporaryFolder({ 'splashdown.config.ts': SETTINGS, 'functions/consumers/a.ts': source });", []],
])('the check reads %s as a use of %j', (source, uses) => {
  expect(usesOfExample('test/cli/some.test.ts', source)).toEqual(uses);
});
