// Runs a bundle's handler until its standard input ends or it is told to stop.
import { pathToFileURL } from 'node:url';

// Node writes a CPU profile only if it exits by itself.
process.on('SIGTERM', () => process.exit());
process.stdin.resume().on('end', () => process.exit());
const { handler } = await import(pathToFileURL(`${process.argv[2]}/index.mjs`));
await handler({ shard: 0 }, { getRemainingTimeInMillis: () => 900_000 });
