import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Count } from '../../../store/held/held-count.ts';
import type { Overview } from '../../console-api.ts';
import { totalOf } from '../wording.ts';

/** Views are rendered only once there is one. */
export const OverviewContext = createContext<Overview | undefined>(undefined);

export function openTickets({ groups }: Overview): Count {
  return totalOf(groups.map(({ open }) => open));
}

export function useOverview(): Overview {
  return useContext(OverviewContext) as Overview;
}
