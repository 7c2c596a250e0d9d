import type { VNode } from 'preact';
import type { Skipped } from '../../../core/ticket-selection.ts';
import { formatNumber } from '../wording.ts';

export function skippedLines(skipped: Skipped): string[] {
  return Object.entries(skipped).map(([why, count]) => `${formatNumber(count)} left alone: ${why}`);
}

export function SkippedNotice({ skipped }: { skipped: Skipped }): VNode | null {
  const lines = skippedLines(skipped);
  return lines.length > 0 ? <p class="notice warn">{lines.join('\n')}</p> : null;
}
