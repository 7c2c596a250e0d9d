import type { Selection } from '../../../core/ticket-selection.ts';
import type { ConsoleApi } from '../../console-api.ts';
import { authorization } from './token.ts';

async function post(name: string, args: unknown[]): Promise<Response> {
  const request = { method: 'POST', headers: authorization(), body: JSON.stringify(args) };
  const response = await fetch(`/api/${name}`, request).catch(() => {
    throw new Error('The console does not answer. If it has ended, start it again and open its new link.');
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export async function call<Name extends keyof ConsoleApi>(
  name: Name,
  ...args: Parameters<ConsoleApi[Name]>
): Promise<Awaited<ReturnType<ConsoleApi[Name]>>> {
  return (await (await post(name, args)).json()).result;
}

/** Saves the file only once all of it has come, so that a part cannot pass for the whole. */
export async function download(selection: Selection, format: 'ndjson' | 'csv'): Promise<void> {
  const file = await (await post('export', [selection, format])).blob().catch(() => {
    throw new Error('The export broke off, so nothing was saved. Try again, or use splashdown dlq export.');
  });
  const href = URL.createObjectURL(file.slice(0, file.size, 'application/octet-stream'));
  Object.assign(document.createElement('a'), { href, download: `tickets.${format}` }).click();
  URL.revokeObjectURL(href);
}
