import { simulate } from './simulate.ts';

// Runs one seed after another, since loading and warming up the code takes longer than a seed does.
process.on('message', async ({ seed, options }) => process.send(await simulate(seed, options)));
process.on('disconnect', () => process.exit());
