/** Where a context carries its link. The symbol is registered, since a project may load two copies of the package. */
export const RUN_LINK: unique symbol = Symbol.for('splashdown.run');

/** How code that is given a handler's context, such as the SQL guard, takes part in that run's commit. */
export interface RunLink {
  /** Makes the commit wait for a call, even if the handler does not. */
  join<Result>(call: Promise<Result>): Promise<Result>;
  /** Tells of a write that came too late. The handler may have returned, so a throw cannot. */
  onLateWrite(error: Error): void;
  /** Runs a task once the run has ended, unless the function dies first. `committed`: the key's marker says so. */
  afterRun(task: (committed: boolean) => void): void;
  /** Runs work that a later run may skip. `tx` refuses writes inside it. */
  skippable?(method: string, work: () => unknown): Promise<unknown>;
  /** On an entry of a batch: whether the handler has called its `fail`. */
  hasFailed?(): boolean;
}

/** A context that a test made by hand has none. */
export const linkOf = (context: object): RunLink | undefined => (context as { [RUN_LINK]?: RunLink })[RUN_LINK];
