import { BrokerError, mqadmin, told } from '../../../rocketmq/broker-error.ts';
import { queueReader } from '../../../rocketmq/classic/reader.ts';
import type { GroupSubscription } from '../../../rocketmq/delivery.ts';
import { inNamespace } from '../../../rocketmq/namespace.ts';
import type { MasterReader } from '../../../rocketmq/queue-reader.ts';
import { type Check, check } from '../check.ts';
import { judgeRefusal, type Master, mastersIn, namesOf, type Survey, settingOf, untold } from './survey.ts';

/** Only what reads nothing from a queue, and locks nothing. */
type Onlooker = Pick<MasterReader, 'checkFilter' | 'members' | 'hasOffset'>;
type Holder = Master & { readQueues: number; onlooker: Onlooker };

/** Whether the masters have the group, or would create it. Each keeps its own list. */
export function checkGroupExists({ cluster }: Survey, name: string, masters: Master[]): Check[] {
  const group = inNamespace(cluster.namespace, name);
  const subject = `group ${group}`;
  // The bridge keeps order with locks, so the group need not be orderly.
  const create = mqadmin.createGroup(group, false);
  return masters.flatMap((master) => {
    const { groups } = master;
    if (groups instanceof BrokerError) {
      const what = 'its list of groups, so doctor cannot tell whether ours exist and may consume';
      return check('unchecked', `groups on ${master.name}`, untold(what, groups));
    }
    const found = groups.get(group);
    if (found?.mayConsume === false) {
      return check('problem', subject, 'A master has it switched off (consumeEnable).', `${create} -s true`);
    }
    const creates = settingOf(master, 'autoCreateSubscriptionGroup');
    if (found || creates === 'true') return [];
    if (creates === 'false') return check('problem', subject, 'A master lacks it, and creates no groups.', create);
    return check('warning', subject, 'A master lacks it, and did not tell whether it creates groups.', create);
  });
}

export async function checkGroup(survey: Survey, subscription: GroupSubscription): Promise<Check[]> {
  const { cluster, proxied, draining } = survey;
  const [group, topic] = [
    inNamespace(cluster.namespace, subscription.group),
    inNamespace(cluster.namespace, subscription.topic),
  ];
  const subject = `group ${group}`;
  const reader = queueReader(cluster, subscription);
  const holders: Holder[] = mastersIn(survey, await survey.route(subscription.topic)).map((master) => ({
    ...master,
    onlooker: reader.at(master.name, master.address),
  }));
  const exists = proxied
    ? []
    : checkGroupExists(survey, subscription.group, holders.length > 0 ? holders : survey.masters);
  if (holders.length === 0) {
    return [
      ...exists,
      check('unchecked', subject, `No master of ${topic} could be asked about its rights and offsets.`),
    ];
  }

  const rights = await Promise.all(
    holders.map(({ inspector }) => told(inspector.checkReading(subscription.group, subscription.topic))),
  );
  const refusals = rights.filter((answer) => answer instanceof BrokerError);
  if (refusals.length > 0) return [...exists, ...refusals.map((refusal) => judgeRefusal(subject, refusal))];

  const [filters, members, offsets] = await Promise.all([
    Promise.all(holders.map((holder) => checkFilter(holder, subject, proxied))),
    // Over gRPC the bridge is a member itself. A draining group may have gone back to Java.
    proxied || draining.includes(subscription.group) ? [] : checkMembers(holders, subject, subscription.group),
    checkOffsets(holders, group, topic),
  ]);
  const faults = [...exists, ...filters.flat(), ...members, ...offsets];
  if (faults.some((fault) => fault.subject === subject)) return faults;
  const filter = subscription.filter.type === 'sql' ? ', and its SQL92 filter is valid' : '';
  return [...faults, check('ok', subject, `may read ${topic}, has offsets there${filter}`)];
}

async function checkFilter(holder: Holder, subject: string, proxied: boolean): Promise<Check[]> {
  const refusal = await told(holder.onlooker.checkFilter());
  if (!refusal) return [];
  if (refusal.problem !== 'filter')
    return [check('unchecked', subject, untold('whether its filter is valid', refusal))];
  const isOff = refusal.message.includes('filter message by');
  // A receive over gRPC may apply the filter even so.
  const status = isOff && proxied ? 'warning' : 'problem';
  return [check(status, subject, refusal.message, isOff ? 'enablePropertyFilter=true' : undefined)];
}

async function checkMembers(holders: Holder[], subject: string, group: string): Promise<Check[]> {
  const answers = await told(Promise.all(holders.map(({ onlooker }) => onlooker.members(group))));
  if (answers instanceof BrokerError) return [check('unchecked', subject, untold('its live consumers', answers))];
  const members = [...new Set(answers.flat())].sort();
  if (members.length === 0) return [];
  const detail = `It has live consumers: ${members.join(', ')}. The bridge waits until they have stopped, since both would get every message.`;
  return [check('problem', subject, detail)];
}

async function checkOffsets(holders: Holder[], group: string, topic: string): Promise<Check[]> {
  const subject = `group ${group}`;
  const asked = holders.flatMap(({ onlooker, readQueues }) =>
    Array.from({ length: readQueues }, (_, queue) => onlooker.hasOffset(queue)),
  );
  const answers = await told(Promise.all(asked));
  if (answers instanceof BrokerError) return [check('unchecked', subject, untold('its offsets', answers))];
  if (answers.includes(true)) return [];
  const known = holders.flatMap(({ groups }) => (groups instanceof BrokerError ? [] : [...groups.keys()]));
  const alike = [...new Set(known.filter((other) => other !== group && plainly(other) === plainly(group)))];
  const hint = alike.length > 0 ? ` The broker has ${alike.join(' and ')}.` : '';
  const detail =
    `It has no offsets in ${topic} on ${namesOf(holders)}, so it will begin at its start. That is right for a new group. ` +
    `If it is to take over from other consumers, its name may be misspelt.${hint}`;
  return [check('warning', subject, detail)];
}

const plainly = (group: string): string => group.toLowerCase().replace(/^.*%|[_-]/g, '');
