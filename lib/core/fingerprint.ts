import { digest } from './digest.ts';
import type { Failure } from './queue-message.ts';

/** An error's first line with what differs from message to message replaced by `…`. */
export function errorPattern({ error, key }: Pick<Failure, 'error' | 'key'>): string {
  const words = new Set(key?.split(/[^\p{L}\p{N}_-]+/u));
  const [line = ''] = error.message.split('\n');
  const pattern = line
    .replace(/"[^"]*"|(?<!\w)'[^']*'|`[^`]*`|\bhttps?:\/\/\S+|[\w.+-]+@[\w.-]+/g, '…')
    .replace(/[\w.:-]*\d(?:[\w.:-]*\w)?/g, '…')
    .replace(/[\p{L}\p{N}_-]+/gu, (word) => (words.has(word) && word.length > 2 ? '…' : word));
  // A host that refuses at two addresses has the fault of one that refuses at three.
  const clauses = pattern
    .replaceAll('; and … more', '')
    .split('; ')
    .filter((clause, at, all) => !all[at - 1]?.endsWith(clause));
  return `${error.name}: ${clauses.join('; ')}`;
}

/** The same for like errors, although their IDs and numbers differ. */
export function fingerprint(failure: Pick<Failure, 'error' | 'key'>): string {
  return digest(errorPattern(failure)).slice(0, 12);
}
