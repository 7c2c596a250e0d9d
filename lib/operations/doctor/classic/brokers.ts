import { BrokerError, hasProblem, told } from '../../../rocketmq/broker-error.ts';
import type { Cluster } from '../../../rocketmq/classic/cluster.ts';
import { VERSION } from '../../../rocketmq/classic/codes.ts';
import { type BrokerSet, inspectBroker } from '../../../rocketmq/classic/inspect.ts';
import { takeSettings } from '../broker-conf.ts';
import { type Check, check, outOfReach } from '../check.ts';
import { gradeDurability, isReplica } from '../durability.ts';
import { type Master, surveyMaster, untold } from './survey.ts';

const RELEASE = { '4.0.0': 213, '4.8.0': 373, '5.3.2': 477 };

/** RocketMQ numbers each x.y.z up to x.9.9, and a snapshot before each. */
function releaseName(ordinal: number): string {
  if (ordinal < RELEASE['4.0.0'] - 1) return 'older than 4.0';
  return [...String(400 + Math.ceil((ordinal - RELEASE['4.0.0']) / 2))].join('.');
}

export interface Surroundings {
  inVpc: boolean;
  proxied: boolean;
}

/** A master and its slaves. Gives the master too, if it can be asked further. */
export async function checkBrokerSet(
  cluster: Cluster,
  set: BrokerSet,
  surroundings: Surroundings,
): Promise<{ checks: Check[]; master?: Master }> {
  const subject = `master ${set.name}`;
  const [master, slaves] = await Promise.all([
    set.master ? surveyMaster(cluster, set.name, set.master) : undefined,
    Promise.all(set.slaves.map((address) => checkSlave(cluster, set.name, address, surroundings))),
  ]);
  if (!master) {
    return { checks: [check('problem', subject, 'It is down, so its queues wait for it. Start it.'), ...slaves] };
  }
  if (master instanceof BrokerError) {
    const inVpc = surroundings.inVpc && master.problem === 'unreachable';
    return { checks: [outOfReach(subject, master.message, inVpc), ...slaves] };
  }
  const checks = [judgeRelease(master, surroundings.proxied), ...slaves, ...judgeSettings(master, set.slaves.length)];
  return { checks: surroundings.proxied ? [...checks, ...judgePopService(master)] : checks, master };
}

async function checkSlave(cluster: Cluster, name: string, address: string, { inVpc }: Surroundings): Promise<Check> {
  const subject = `slave of ${name}`;
  const release = await told(inspectBroker(cluster, name, address).release());
  if (typeof release === 'number') return check('ok', subject, `RocketMQ ${releaseName(release)} at ${address}`);
  if (inVpc && hasProblem(release, 'unreachable')) return outOfReach(subject, release.message, inVpc);
  return check('warning', subject, `${release.message} The bridge would need it if it became the master.`);
}

function judgeRelease({ name, address, release }: Master, proxied: boolean): Check {
  const subject = `master ${name}`;
  if (release <= 0) return check('unchecked', subject, `It answers at ${address}, but does not tell its version.`);
  const runs = `RocketMQ ${releaseName(release)} at ${address}`;
  if (proxied && release < RELEASE['5.3.2']) {
    const advice = 'Upgrade it, or remove endpoints from the site to use the classic protocol.';
    return check('problem', subject, `${runs}. Over gRPC the bridge needs 5.3.2 or later. ${advice}`);
  }
  if (release >= RELEASE['4.8.0']) return check('ok', subject, runs);
  return check('warning', subject, `${runs}. Releases before 4.8 are untried.`);
}

function judgePopService({ name, settings }: Master): Check[] {
  if (settings instanceof BrokerError || settings.popConsumerKVServiceEnable !== 'true') return [];
  const detail =
    "With popConsumerKVServiceEnable=true, gRPC goes on from a group's last classic pull, and not from its offset. " +
    'A group that comes from Java or from the classic protocol would skip what was pulled and not finished. ' +
    'Remove endpoints from the site, or run mqadmin resetOffsetByTime for such a group before it first receives.';
  return [check('warning', `pop service of ${name}`, detail)];
}

function judgeSettings({ name, release, settings }: Master, slaves: number): Check[] {
  const subject = `durability of ${name}`;
  const what = 'its settings, so its role, flush, replication, retention, disk limits and message size are unknown';
  const advice = 'Grade its file with --broker-conf.';
  if (settings instanceof BrokerError) return [check('unchecked', subject, `${untold(what, settings)} ${advice}`)];
  // The defaults must not stand in for what a service keeps to itself.
  if (!settings.flushDiskType) return [check('unchecked', subject, `It does not show ${what}. ${advice}`)];
  const { conf } = takeSettings(settings);
  if (isReplica(conf)) {
    return [check('problem', subject, "It has a master's brokerId and brokerRole=SLAVE, so it takes no message.")];
  }
  const { grade, checks } = gradeDurability(conf, { isBefore5: release < VERSION['5.0.0'], slaves });
  return [
    check('ok', subject, `${grade}, as ${conf.brokerRole} with ${slaves} ${slaves === 1 ? 'slave' : 'slaves'}`),
    ...checks.map((each) => ({ ...each, subject: `${each.subject} of ${name}` })),
  ];
}
