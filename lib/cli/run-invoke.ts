import type { Duration } from '../core/duration.ts';
import type { Consumer } from '../lambda/consumer/definition.ts';
import { chooseTag, type InputMessage, payloadBody, toInputMessage } from '../local/input-message.ts';
import { invokeGroup } from '../local/invoke.ts';
import { prepareLocally } from '../local/local-project.ts';
import { stayLocal } from '../local/stay-local.ts';
import { loadGroup } from '../project/load-group.ts';
import type { LoadedConsumer } from '../project/project.ts';
import { parseMessage, readJsonValues } from './json-input.ts';
import { localLog, withOutputAsLog } from './local-log.ts';
import { printRun } from './print-run.ts';
import { note } from './terminal.ts';

interface InvokeOptions {
  tag?: string;
  data?: string;
  file?: string;
  messages?: string;
  json?: boolean;
  stage?: string;
  limit?: Duration;
  realAws?: boolean;
}

export async function runInvoke(groupOrFile: string, options: InvokeOptions): Promise<void> {
  const run = await withOutputAsLog(() =>
    stayLocal(options, async () => {
      const project = await prepareLocally(await loadGroup(groupOrFile), options.stage);
      const messages = await readInput((project.consumers[0] as LoadedConsumer).consumer, options);
      return invokeGroup(project, messages, { write: localLog({ deliveries: false }), limit: options.limit });
    }),
  );
  printRun(run, options.json);
  if (run.idle) return;
  const limit = options.limit ?? '30h and the retry delays';
  note(`The run was stopped at its limit of virtual time (${limit}), with work left. --limit sets another.`);
}

async function readInput(consumer: Consumer, { tag, data, file, messages }: InvokeOptions): Promise<InputMessage[]> {
  if (messages !== undefined) {
    const values = await readJsonValues({ file: messages });
    return values.map((line) => toInputMessage(line.place, parseMessage(line), () => chooseTag(consumer, tag)));
  }
  const chosen = chooseTag(consumer, tag);
  const values = await readJsonValues({ data, file });
  return values.map(({ place, json }) => ({ tag: chosen, body: payloadBody(place, json, consumer.options) }));
}
