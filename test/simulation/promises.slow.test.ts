import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { SCENARIOS, type ScenarioName } from './scenarios/all.ts';
import { bundleSimulation, type Simulator, startSimulator } from './simulator.ts';

const SEEDS = Array.from({ length: 20 }, (_, at) => at + 1);

let bundle: string;
let simulator: Simulator;
beforeAll(async () => {
  bundle = await bundleSimulation();
  simulator = startSimulator(bundle);
  return simulator.stop;
});

test.each(Object.keys(SCENARIOS) as ScenarioName[])('the scenario %s keeps the promises', async (name) => {
  expect((await simulator.run(1, { only: [name] })).violations).toEqual([]);
});

test.each(SEEDS)('seed %i keeps the promises', async (seed) => {
  expect((await simulator.run(seed)).violations).toEqual([]);
});

test('a seed replays exactly, whatever its process ran before, and another one differs', async () => {
  const fresh = startSimulator(bundle);
  onTestFinished(fresh.stop);
  const options = { only: ['orders', 'longPause', 'hotRow'] satisfies ScenarioName[] };
  const first = await fresh.run(1, options);
  const other = await fresh.run(2, options);
  expect(await fresh.run(1, options)).toEqual(first);
  expect(other.history).not.toBe(first.history);
  expect(Object.keys({ ...first.faults, ...other.faults })).toEqual(
    expect.arrayContaining(['death', 'freeze', 'lost response', 'duplicate delivery', 'contention']),
  );
});
