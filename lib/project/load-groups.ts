import { InputError } from '../core/errors.ts';
import type { Consumer } from '../lambda/consumer/definition.ts';
import { CONSUMERS_FOLDER, type LoadedConsumer, loadProject, type Project } from './project.ts';

/** No group's name has a dot or a slash. */
const isFile = (target: Consumer | string): target is string => typeof target === 'string' && /[./\\]/.test(target);

/** A project with only these consumers, in this order. Each is a group's name, a file's path, or already imported. */
export async function loadGroups(
  targets: readonly (Consumer | string)[],
  start: string = process.cwd(),
): Promise<Project> {
  const files = targets.filter(isFile);
  const hasNames = targets.some((target) => typeof target === 'string' && !isFile(target));
  const own = hasNames ? await loadProject({ root: start }) : undefined;
  const project = own && files.length === 0 ? own : await loadProject({ root: start, files });
  const consumers = targets.flatMap((target) => {
    if (typeof target !== 'string') return { file: `the consumer of ${target.options.group}`, consumer: target };
    return isFile(target) ? (project.consumers[files.indexOf(target)] ?? []) : named(own?.consumers ?? [], target);
  });
  const repeated = consumers.find(({ file }, at) => consumers.findIndex((other) => other.file === file) < at);
  if (repeated) throw new InputError(`${repeated.consumer.options.group} is named twice. Name each group once.`);
  return { ...project, consumers };
}

function named(consumers: LoadedConsumer[], group: string): LoadedConsumer[] {
  const found = consumers.filter(({ consumer }) => consumer.options.group === group);
  if (found.length > 0) return found;
  const known = consumers.map(({ consumer }) => consumer.options.group).join(', ');
  const wayOut = known ? `Use ${known}, or the path of a consumer file.` : 'Write one with "splashdown add".';
  throw new InputError(`No file in ${CONSUMERS_FOLDER} has the group "${group}". ${wayOut}`);
}
