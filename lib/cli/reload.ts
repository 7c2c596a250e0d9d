import { unwatchFile, watchFile } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { reportError } from '../core/error-report.ts';
import { InputError } from '../core/errors.ts';
import type { LiveRun } from '../local/live-run.ts';
import type { LocalProject } from '../local/local-project.ts';
import { localTopology } from '../local/local-topology.ts';
import { type LoadedConsumer, loadConsumer } from '../project/project.ts';
import type { GroupTopology } from '../topology/group-topology.ts';
import { SETTINGS_FILE } from '../topology/topology.ts';
import { note, noteColors, safe, safeLines } from './terminal.ts';

/** Polling, unlike fs.watch, follows a file that an editor saves by replacing it. */
const POLL = { interval: 250, persistent: false };

/** Reloads a consumer when its file, or one that it imports, changes. A broken file leaves the old code running. */
export function reloadOnChange(project: LocalProject, live: LiveRun, onReload: () => void): void {
  let reloading = Promise.resolve();

  function watch({ file, sources = [] }: LoadedConsumer): void {
    const changed = (): void => {
      reloading = reloading.then(async () => {
        try {
          const loaded = await reload(project, live, file);
          for (const source of sources) unwatchFile(source, changed);
          watch(loaded);
          onReload();
        } catch (error) {
          note(noteColors.red(safeLines(`${reportError(error).message}\nThe last good ${file} keeps running.`)));
        }
      });
    };
    for (const source of sources) watchFile(source, POLL, changed);
  }
  for (const loaded of project.consumers) watch(loaded);
  watchFile(join(project.root, SETTINGS_FILE), POLL, () => note(`${SETTINGS_FILE} changed. Restart dev to apply it.`));
}

async function reload(project: LocalProject, live: LiveRun, file: string): Promise<LoadedConsumer> {
  const loaded = await loadConsumer(project.root, file);
  const [group] = localTopology({ ...project, consumers: [loaded] }, project.namedStage).groups as [GroupTopology];
  const first = project.topology.groups.find((group) => group.file === file) as GroupTopology;
  if (group.queue.name !== first.queue.name) {
    throw new InputError(`${file}: another group, or another "ordered", means another queue. Restart dev to apply it.`);
  }
  await live.replace(loaded, group);
  const fixed = ({ mapping, function: { environment } }: GroupTopology): object => ({ mapping, environment });
  const later = isDeepStrictEqual(fixed(group), fixed(first))
    ? ''
    : ' Its batch options and environment need a restart.';
  note(safe(`Reloaded ${file}.${later}`));
  return loaded;
}
