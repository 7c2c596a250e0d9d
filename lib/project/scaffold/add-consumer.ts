import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { InputError } from '../../core/errors.ts';
import { awsName } from '../../topology/aws-names.ts';
import { rocketMqName, validate } from '../../topology/validation.ts';
import { CONSUMERS_FOLDER, loadProject } from '../project.ts';

const newConsumerSchema = z.object({
  group: rocketMqName(255),
  topic: rocketMqName(127),
  tag: z.string().regex(/^[^\s|'\\]+$/, 'a tag here has no spaces, quotes or "|". Write any other into the file'),
  ordered: z.boolean().optional(),
});

type NewConsumer = z.output<typeof newConsumerSchema>;

/** Returns the files that it wrote, relative to the project. */
export async function addConsumer(wanted: NewConsumer): Promise<string[]> {
  const { group } = validate('add', newConsumerSchema, wanted);
  const { root, consumers } = await loadProject();
  const rival = consumers.find(({ consumer }) => consumer.options.group === group);
  if (rival) throw new InputError(`${rival.file} has the group "${group}" already. Add a route there with .on(…).`);

  // A group's name may have characters, and a length, that a file's may not.
  const name = /^[\w-]{1,100}$/.test(group) ? group : awsName(group);
  const files = {
    [`${CONSUMERS_FOLDER}/${name}.ts`]: consumerSource(wanted),
    [`test/${name}.test.ts`]: testSource(wanted),
  };
  const taken = Object.keys(files).find((file) => existsSync(join(root, file)));
  if (taken) throw new InputError(`${taken} exists already. Move it, or choose another group.`);
  for (const [file, source] of Object.entries(files)) {
    await mkdir(dirname(join(root, file)), { recursive: true });
    await writeFile(join(root, file), source, { flag: 'wx' });
  }
  return Object.keys(files);
}

function consumerSource({ group, topic, tag, ordered }: NewConsumer): string {
  return `import { consumer } from 'splashdown';
import * as z from 'zod';

const Payload = z.object({ id: z.string() });

export default consumer({
  group: '${group}',
  topic: '${topic}',${ordered ? '\n  ordered: true,' : ''}
}).on('${tag}', Payload, {
  // What makes two messages the same piece of business, such as an order's ID.
  key: (payload) => payload.id,
  handle(payload, { log }) {
    // Returning succeeds and throwing retries. To write exactly once, name a table in \`uses\` and write through \`tx\`.
    log.info('Received', { id: payload.id });
  },
});
`;
}

function testSource({ group }: NewConsumer): string {
  return `import { invoke } from 'splashdown/testing';
import { expect, test } from 'vitest';

test('a message that comes twice is handled once', async () => {
  const { messages } = await invoke('${group}', { data: [{ id: 'A1' }, { id: 'A1' }] });

  expect(messages.map(({ outcome }) => outcome)).toEqual(['handled', 'duplicate']);
});

test('a message without an ID becomes a ticket', async () => {
  const { tickets } = await invoke('${group}', { data: {} });

  expect(tickets).toMatchObject([{ reason: 'unreadable' }]);
});
`;
}
