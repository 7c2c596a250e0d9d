import type { VNode } from 'preact';
import type { Count } from '../../../store/held/held-count.ts';
import { formatCount, type Tone } from '../wording.ts';

interface FigureProps {
  label: string;
  value: number | Count;
  /** Shown only when there are any. */
  tone?: Tone;
  href?: string;
  hint?: string;
}

/** One entry of a `dl.figures`. */
export function Figure({ label, value, tone, href, hint }: FigureProps): VNode {
  const count = typeof value === 'number' ? { count: value, capped: false } : value;
  const text = formatCount(count);
  return (
    <div title={hint}>
      <dt>{label}</dt>
      <dd class={count.count > 0 ? tone : 'quiet'}>{href && count.count > 0 ? <a href={href}>{text}</a> : text}</dd>
    </div>
  );
}
