import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const extension = extname(import.meta.url);
const codeRoot = fileURLToPath(new URL('../..', import.meta.url));

/** False when this is the built package, as `npm install` leaves it. */
export const runsFromSource: boolean = extension === '.ts';

/** The folder with Splashdown's own package.json. */
export const packageRoot: string = join(codeRoot, runsFromSource ? '.' : '..');

/** One of Splashdown's modules by its source path, such as `functions/pipeline/bridge.ts`. Installed, it is in `dist/`. */
export function packageModule(source: string): string {
  return join(codeRoot, source.replace(/\.tsx?$/, runsFromSource ? '$&' : '.js'));
}
