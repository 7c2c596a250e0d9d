import { getProperties } from 'properties-file';
import { InputError } from '../../core/errors.ts';
import { inputName, readText } from '../../project/read-lines.ts';
import { type Check, check } from './check.ts';

/** Those of RocketMQ 5.5.0's MessageStoreConfig and BrokerConfig. */
export const DEFAULTS = {
  flushDiskType: 'ASYNC_FLUSH',
  brokerRole: 'ASYNC_MASTER',
  enableDLegerCommitLog: false,
  dLegerPeers: '',
  enableControllerMode: false,
  allAckInSyncStateSet: false,
  enableAutoInSyncReplicas: false,
  inSyncReplicas: 1,
  minInSyncReplicas: 1,
  fileReservedTime: 72,
  diskMaxUsedSpaceRatio: 75,
  diskSpaceCleanForciblyRatio: 85,
  cleanFileForciblyEnable: true,
  maxMessageSize: 4 * 1024 * 1024,
  enablePropertyFilter: false,
};

export type BrokerConf = typeof DEFAULTS;
type Key = keyof BrokerConf;
const KEYS = Object.keys(DEFAULTS) as Key[];

const CHOICES: Partial<Record<Key, string[]>> = {
  flushDiskType: ['SYNC_FLUSH', 'ASYNC_FLUSH'],
  brokerRole: ['SYNC_MASTER', 'ASYNC_MASTER', 'SLAVE'],
};
const OTHER_COMMON_KEYS = ['brokerClusterName', 'brokerName', 'brokerId', 'namesrvAddr', 'brokerIP1', 'listenPort'];
const MAX_CHARACTERS = 1024 * 1024;

/** The settings that a broker would run with, and the lines that it would silently not take as written. */
export async function readBrokerConf(file: string): Promise<{ conf: BrokerConf; ignored: Check[] }> {
  let text = '';
  for await (const piece of readText(file)) {
    text += piece;
    if (text.length > MAX_CHARACTERS) throw new InputError(`${inputName(file)} is over 1 MiB. Name a broker.conf.`);
  }
  const written = getProperties(text);
  if (![...KEYS, ...OTHER_COMMON_KEYS].some((key) => Object.hasOwn(written, key))) {
    throw new InputError(`${inputName(file)} has no line such as brokerName=broker-a. Name a broker.conf.`);
  }
  return takeSettings(written);
}

/** Of a file, or of a running broker. */
export function takeSettings(written: Record<string, string>): { conf: BrokerConf; ignored: Check[] } {
  const conf: Record<string, string | number | boolean> = { ...DEFAULTS };
  const ignored: Check[] = [];
  for (const [name, value] of Object.entries(written)) {
    const key = KEYS.find((known) => spelling(known) === spelling(name));
    if (!key) continue;
    const taken = name === key ? takenValue(key, value) : undefined;
    if (taken !== undefined) {
      conf[key] = taken;
      continue;
    }
    // The broker reads any other word as false.
    if (name === key && typeof DEFAULTS[key] === 'boolean') conf[key] = false;
    const cause = name === key ? `Write ${expected(key)}, with nothing after it.` : `The name is ${key}.`;
    ignored.push(
      check('problem', name, `The broker does not understand "${name}=${value}", and says nothing. ${cause}`),
    );
  }
  return { conf: conf as BrokerConf, ignored };
}

/** RocketMQ's own names say DLeger for DLedger. */
const spelling = (name: string): string => name.toLowerCase().replace('dledger', 'dleger');

/** As the broker does it: words are trimmed, but numbers and booleans are not. */
function takenValue(key: Key, value: string): string | number | boolean | undefined {
  if (typeof DEFAULTS[key] === 'boolean') return /^(true|false\s*)$/i.test(value) ? /^t/i.test(value) : undefined;
  if (typeof DEFAULTS[key] === 'number') {
    return /^[+-]?\d+$/.test(value) && Math.abs(Number(value)) < 2 ** 31 ? Number(value) : undefined;
  }
  return (CHOICES[key]?.includes(value.trim()) ?? true) ? value.trim() : undefined;
}

function expected(key: Key): string {
  return CHOICES[key]?.join(' or ') ?? (typeof DEFAULTS[key] === 'boolean' ? 'true or false' : 'a whole number');
}
