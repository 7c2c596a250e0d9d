import type { Platform } from '../aws/platform.ts';
import type { LoadedConsumer } from '../project/project.ts';
import type { Stores } from '../store/stores.ts';
import type { Topology } from '../topology/topology.ts';

/** A deployed stage or a local run, as an operator reaches it. */
export interface Stage {
  topology: Topology;
  /** The project's consumer files, whose schemas check an edited body. */
  consumers: readonly LoadedConsumer[];
  platform: Omit<Platform, 'exit'>;
  stores: Stores;
  /** Who the history says did it. */
  operator: string;
}
