import { afterEach, expect, test, vi } from 'vitest';
import { createLog } from '../../lib/aws/log.ts';
import { createVirtualClock } from '../../lib/local/virtual-clock.ts';

afterEach(() => vi.unstubAllEnvs());

test.each([
  [undefined, ['info', 'warn']],
  ['', ['info', 'warn']],
  ['debug', ['debug', 'info', 'warn']],
  ['WARN ', ['warn']],
  ['silent', ['LOG_LEVEL is SILENT, which is none of DEBUG, INFO, WARN, ERROR. INFO applies.', 'info', 'warn']],
])('with LOG_LEVEL %j the log has %j', (level, expected) => {
  vi.stubEnv('LOG_LEVEL', level);
  const messages = [];
  const log = createLog((line) => messages.push(JSON.parse(line).message), createVirtualClock(0));
  for (const name of ['debug', 'info', 'warn']) log[name](name);
  expect(messages).toEqual(expected);
});
