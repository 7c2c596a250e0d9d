import { errorChain, isError, type Link } from './error-chain.ts';
import { InputError } from './errors.ts';

/** What is stored of an error. Both parts are bounded, because they travel in queue messages and items. */
export interface ErrorReport {
  name: string;
  /** The error's own, followed by what its causes add. */
  message: string;
  /** Each error of the chain, with its codes and as many frames as fit. */
  stack?: string;
}

/** In UTF-16 units, of which each takes at most three bytes in an item. */
const LIMITS = { name: 100, message: 1_000, stack: 4_000 };
/** With more, each would be too short to read. */
const MOST_PARTS = { message: 12, stack: 40 };

/** Takes whatever was thrown, and never throws. */
export function reportError(error: unknown): ErrorReport {
  const chain = errorChain(error);
  const [top] = chain;
  const isComplete = isError(error) && error instanceof InputError;
  const report = { name: clip(top.name, LIMITS.name), message: messageOf(isComplete ? [top] : chain) };
  const hasMore = chain.length > 1 || top.trace !== '' || top.facts.length > 0;
  return hasMore ? { ...report, stack: stackOf(chain) } : report;
}

/** Shortens text for storage. The result is valid Unicode, even where the cut splits a character. */
export function clip(text: string, limit: number): string {
  return Buffer.from(text.length > limit ? `${text.slice(0, limit - 1)}…` : text).toString();
}

/** As in `fetch failed: connect ECONNREFUSED 10.0.0.1:80; connect ECONNREFUSED 10.0.0.2:80`. */
function messageOf(chain: [Link, ...Link[]]): string {
  const parts: string[] = [];
  const isSaid = (text: string): boolean => parts.some((part) => part.includes(text));
  for (const [at, { relation, message, code = '' }] of chain.entries()) {
    // A wrapper often quotes its cause.
    if (isSaid(message) || message === '') continue;
    const separator = parts.length === 0 ? '' : /^errors(?!\[0\])/.test(relation) ? '; ' : ': ';
    const addsCode = at > 0 && !message.includes(code) && !isSaid(code);
    parts.push(clip(`${separator}${addsCode ? `${code} ` : ''}${message}`, LIMITS.message));
  }
  const kept = keepEnds(parts, MOST_PARTS.message, (count) => `; and ${count} more`);
  const code = chain.findLast((link) => link.code)?.code;
  return shareRoom(kept, LIMITS.message, clip).join('') || clip(code ?? `${chain[0].name} without a message`, 100);
}

/** Headings come before frames, so a long stack cannot crowd out the root cause. */
function stackOf(chain: Link[]): string {
  const all = chain.map((link) => ({ heading: headingOf(link), trace: link.trace && `\n${link.trace}` }));
  const parts = keepEnds(all, MOST_PARTS.stack, (count) => ({ heading: `\n… ${count} more`, trace: '' }));
  const headings = shareRoom(
    parts.map(({ heading }) => heading),
    LIMITS.stack * 0.8,
    clipMiddle,
  );
  const traces = shareRoom(
    parts.map(({ trace }) => trace),
    LIMITS.stack - headings.join('').length,
    wholeLines,
  );
  return clip(headings.map((heading, at) => heading + traces[at]).join(''), LIMITS.stack);
}

function headingOf({ relation, name, message, facts }: Link): string {
  const details = facts.length > 0 ? ` { ${facts.map((fact) => clip(fact, 100)).join(', ')} }` : '';
  return `${relation && `\n${relation}: `}${name}${message && `: ${message}`}${details}`;
}

/** The first parts say what failed, and the last say why. */
function keepEnds<T>(parts: T[], most: number, gap: (count: number) => T): T[] {
  return parts.length <= most ? parts : parts.toSpliced(most / 2, parts.length - most, gap(parts.length - most));
}

/** Each text gets an equal share of the room, and what a short one leaves goes to the longer ones. */
function shareRoom(texts: string[], room: number, shorten: (text: string, limit: number) => string): string[] {
  const fitted = [...texts];
  const shortestFirst = [...texts.entries()].sort(([, a], [, b]) => a.length - b.length);
  let left = room;
  for (const [done, [at, text]] of shortestFirst.entries()) {
    const short = shorten(text, Math.floor(left / (texts.length - done)));
    fitted[at] = short;
    left -= short.length;
  }
  return fitted;
}

/** A heading has its codes at its end. */
function clipMiddle(text: string, limit: number): string {
  const tail = Math.floor(limit / 3);
  return text.length > limit ? clip(text, limit - tail) + text.slice(-tail) : text;
}

function wholeLines(text: string, limit: number): string {
  return text.length > limit ? text.slice(0, text.lastIndexOf('\n', limit)) : text;
}
