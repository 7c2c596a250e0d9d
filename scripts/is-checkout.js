import { existsSync } from 'node:fs';

/** A checkout has the sources. The installed package has only what was built from them, in dist/. */
export const isCheckout = existsSync(new URL('../lib/index.ts', import.meta.url));
