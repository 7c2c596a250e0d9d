import { InputError } from '../../core/errors.ts';
import { type BrokerConf, DEFAULTS } from './broker-conf.ts';
import { type Check, check } from './check.ts';

export type Grade = 'safest' | 'balanced' | 'fastest';

/** What a running broker shows beyond its settings. */
export interface Running {
  isBefore5: boolean;
  /** Those in the name servers' routes. */
  slaves: number;
}

export const isReplica = (conf: BrokerConf): boolean =>
  conf.brokerRole === 'SLAVE' && !conf.enableDLegerCommitLog && !conf.enableControllerMode;

/** The grade is about an acknowledged message: whether it is on a disk, and whether it is on a second machine. */
export function gradeDurability(conf: BrokerConf, running?: Running): { grade: Grade; checks: Check[] } {
  if (isReplica(conf)) {
    throw new InputError("This is a replica's broker.conf (brokerRole=SLAVE). Its master's decides the grade.");
  }
  const [flush, replication] = [flushCheck(conf), replicationCheck(conf, running)];
  const kept = [flush, replication].filter(({ status }) => status === 'ok').length;
  const grade = kept === 2 ? 'safest' : kept === 1 ? 'balanced' : 'fastest';
  return { grade, checks: [flush, replication, retentionCheck(conf), diskCheck(conf), sizeCheck(conf)] };
}

function flushCheck({ flushDiskType, enableDLegerCommitLog }: BrokerConf): Check {
  if (enableDLegerCommitLog) {
    return check(
      'warning',
      'flush',
      'DLedger flushes on a timer whatever flushDiskType says, and relies on its copies.',
    );
  }
  if (flushDiskType === 'SYNC_FLUSH') return check('ok', 'flush', 'SYNC_FLUSH: a send waits for the disk');
  return check('warning', 'flush', 'ASYNC_FLUSH: a power cut loses the latest messages.', 'flushDiskType=SYNC_FLUSH');
}

function replicationCheck(conf: BrokerConf, running?: Running): Check {
  const waits = (how: string): Check =>
    running?.slaves === 0
      ? check('problem', 'replication', `${how} waits for a second copy, but no slave is up, so sends fail. Start one.`)
      : check('ok', 'replication', `${how}: a send waits for a second copy`);
  const alone = (why: string, fix?: string): Check =>
    check('warning', 'replication', `${why} Losing the master can lose acknowledged messages.`, fix);

  if (conf.enableDLegerCommitLog) {
    const peers = conf.dLegerPeers.split(';').filter(Boolean).length;
    return peers > 1 ? waits(`DLedger with ${peers} peers`) : alone('DLedger has no second node in dLegerPeers.');
  }
  if (conf.enableControllerMode && conf.allAckInSyncStateSet) {
    if (conf.minInSyncReplicas > 1) return waits('Controller mode');
    return alone('Controller mode goes on alone once its replicas fall behind.', 'minInSyncReplicas=2');
  }
  const mode = conf.enableControllerMode ? 'Controller mode' : conf.brokerRole;
  if (mode === 'ASYNC_MASTER') {
    if (running?.slaves === 0) return alone('ASYNC_MASTER has no slave.');
    const also = running?.isBefore5 ? '' : ' On 5.x, SYNC_MASTER needs inSyncReplicas=2 too.';
    return alone(`ASYNC_MASTER waits for no replica.${also}`, 'brokerRole=SYNC_MASTER');
  }
  if (running?.isBefore5) return waits(mode);
  if (conf.inSyncReplicas < 2) {
    const on4 = running ? '' : ' (On 4.x, which lacks this setting, it does wait for a slave.)';
    return alone(`${mode} counts the master as its one in-sync replica.${on4}`, 'inSyncReplicas=2');
  }
  if (conf.enableAutoInSyncReplicas && conf.minInSyncReplicas < 2) {
    return alone('enableAutoInSyncReplicas lets the master go on alone.', 'minInSyncReplicas=2');
  }
  return waits(mode);
}

function retentionCheck({ fileReservedTime: hours }: BrokerConf): Check {
  const usual = DEFAULTS.fileReservedTime;
  if (hours >= usual) return check('ok', 'retention', `${hours} hours, which is how long the bridge may be down`);
  const detail = `Messages are deleted after ${hours} hours, consumed or not, so an outage over a weekend loses some.`;
  return check('warning', 'retention', detail, `fileReservedTime=${usual}`);
}

function diskCheck(conf: BrokerConf): Check {
  // The broker holds both to these ranges.
  const expired = Math.min(Math.max(conf.diskMaxUsedSpaceRatio, 10), 95);
  const forced = Math.min(Math.max(conf.diskSpaceCleanForciblyRatio, 30), 85);
  const cleaning = `expired files go from ${expired}% full`;
  if (!conf.cleanFileForciblyEnable) return check('ok', 'disk', `${cleaning}, and no others`);
  if (expired < forced) return check('ok', 'disk', `${cleaning}, and unconsumed ones from ${forced}%`);
  const detail = `Unconsumed files go from ${forced}% full, before diskMaxUsedSpaceRatio (${expired}%) makes room.`;
  return check('warning', 'disk', detail, `diskMaxUsedSpaceRatio=${forced - 10}`);
}

function sizeCheck({ maxMessageSize: bytes }: BrokerConf): Check {
  const usual = DEFAULTS.maxMessageSize;
  if (bytes === usual) return check('ok', 'message size', 'up to 4 MiB');
  const effect = bytes > usual ? 'the bridge tickets a body over 4 MiB' : 'the outbox takes bodies of up to 4 MiB';
  return check('warning', 'message size', `The broker takes ${bytes} bytes, but ${effect}.`, `maxMessageSize=${usual}`);
}
