import { loadConsumer, type Project } from '../project/project.ts';
import type { Topology } from '../topology/topology.ts';
import { contestedVariables, missingVariables, setVariables } from './environment.ts';
import { localTopology } from './local-topology.ts';

export interface LocalProject extends Project {
  topology: Topology;
  /** The stage, if the user chose it. */
  namedStage?: string;
  /** The variables that groups set differently, and that the user has not settled. */
  contested: string[];
  restoreEnvironment(): void;
}

/** Gives a project its local topology, and this process the groups' environment. */
export async function prepareLocally(
  project: Project,
  stage?: string,
  overrides: Record<string, string> = {},
): Promise<LocalProject> {
  const topology = localTopology(project, stage);
  const contested = contestedVariables(topology).filter((name) => (overrides[name] ?? process.env[name]) === undefined);
  const variables = { ...missingVariables(topology), ...overrides };
  const restoreEnvironment = setVariables(variables);
  // Deployed, a file can read its variables as it is imported. Here it had to be imported to learn them.
  const stale = Object.values(variables).some(Boolean);
  const consumers = project.consumers.map((loaded) =>
    stale && loaded.sources ? loadConsumer(project.root, loaded.file) : loaded,
  );
  return {
    ...project,
    consumers: await Promise.all(consumers),
    topology,
    namedStage: stage,
    contested,
    restoreEnvironment,
  };
}
