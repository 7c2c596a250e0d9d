import type { Topology } from '../topology/topology.ts';

type Variables = Record<string, string>;

/** The groups' variables that this process does not have already: as with a .env file, the shell's own win. */
export function missingVariables({ groups }: Topology): Variables {
  const variables = groups.flatMap((group) => Object.entries(group.function.environment));
  return Object.fromEntries(variables.filter(([name]) => process.env[name] === undefined));
}

/** The variables that two groups set differently. One process can hold only one of the values. */
export function contestedVariables({ groups }: Topology): string[] {
  const variables = groups.flatMap((group) => Object.entries(group.function.environment));
  const last = new Map(variables);
  return [...new Set(variables.filter(([name, value]) => last.get(name) !== value).map(([name]) => name))];
}

/** Returns what puts the earlier values back. `undefined` removes a variable. */
export function setVariables(variables: Partial<Variables>): () => void {
  const earlier = Object.keys(variables).map((name) => [name, process.env[name]] as const);
  assign(Object.entries(variables));
  return () => assign(earlier);
}

function assign(variables: (readonly [string, string | undefined])[]): void {
  for (const [name, value] of variables) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}
