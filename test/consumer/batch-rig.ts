import { finish, startJobsWith } from '../support/outages.ts';

/**
 * The group `jobs` with a `handleBatch`. Each entry's write is made before `then` runs, so a call that throws has
 * writes to discard. `sink` has the IDs of each call, as an outside service would see them.
 */
export async function startBatches(options = {}, then = (_batch) => {}, harnessOptions = {}) {
  const sink: string[][] = [];
  function handleBatch(batch) {
    sink.push(batch.map(({ payload }) => payload.id));
    for (const entry of batch) finish(entry.payload, entry);
    return then(batch);
  }
  const size = options.ordered ? {} : { batchSize: 100, batchWindow: '1s' };
  const jobs = await startJobsWith({ ...size, ...options }, { handleBatch }, harnessOptions);
  return {
    ...jobs,
    sink,
    /** The attempts that each key has spent, if any. */
    spent: async () =>
      Object.fromEntries((await jobs.markers()).filter(({ spent }) => spent).map(({ key, spent }) => [key, spent])),
    ticketed: async () => (await jobs.tickets()).map(({ key }) => key).sort(),
  };
}
