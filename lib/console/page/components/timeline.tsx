import type { ComponentChildren, VNode } from 'preact';
import type { Tone } from '../wording.ts';
import { Time } from './time.tsx';

export interface TimelineEntry {
  at: number;
  event: string;
  by?: string;
  detail?: string;
  /** Beside the event's name. */
  aside?: ComponentChildren;
}

const TONES: [RegExp, Tone][] = [
  [/opened|given up|failed/, 'bad'],
  [/^done|step done|resolved|released|resumed/, 'good'],
  [/step unknown|parked|waiting|paused|compensation/, 'warn'],
];

export function toneOf({ event, by, detail }: TimelineEntry): Tone {
  if (event.startsWith('attempt') && detail) return 'warn';
  return TONES.find(([words]) => words.test(event))?.[1] ?? (by ? 'busy' : 'quiet');
}

export function Timeline({ entries }: { entries: TimelineEntry[] }): VNode {
  return (
    <ol class="timeline">
      {entries.map((entry, index) => (
        <li key={`${entry.at} ${index}`} class={toneOf(entry)}>
          <div class="spread">
            <span>
              <strong>{entry.event}</strong> {entry.by && `by ${entry.by}`} {entry.aside}
            </span>
            <small class="muted">
              <Time at={entry.at} />
            </small>
          </div>
          {entry.detail && <p>{entry.detail}</p>}
        </li>
      ))}
    </ol>
  );
}
