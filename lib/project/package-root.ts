import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const codeRoot = fileURLToPath(new URL('../..', import.meta.url));

/** The folder with Splashdown's own package.json. Inside a package, Node resolves its name to that package. */
export const packageRoot: string = dirname(createRequire(import.meta.url).resolve('splashdown/package.json'));

/** One of Splashdown's modules by its source path, such as `functions/pipeline/bridge.ts`. It is built if this one is. */
export function packageModule(source: string): string {
  return join(codeRoot, source.replace(/\.ts$/, extname(import.meta.url)));
}
