#!/usr/bin/env node
import { isCheckout } from '../scripts/is-checkout.js';

// A checkout runs its sources, so that a change needs no build.
if (isCheckout) (await import('tsx/esm/api')).register({ tsconfig: false });
const { main } = await import(isCheckout ? '../lib/cli/program.ts' : '../dist/lib/cli/program.js');
await main();
