import pLimit from 'p-limit';
import { BrokerError, type Told, told } from '../../../rocketmq/broker-error.ts';
import { type Cluster, openCluster } from '../../../rocketmq/classic/cluster.ts';
import { allBrokers, type BrokerSet } from '../../../rocketmq/classic/inspect.ts';
import type { RouteBroker } from '../../../rocketmq/classic/route.ts';
import { type Connection, isClassic } from '../../../rocketmq/connection.ts';
import { DEAD_LETTER_READER } from '../../../rocketmq/dead-letters.ts';
import type { Need } from '../broker-needs.ts';
import { type Check, check } from '../check.ts';
import { checkBrokerSet } from './brokers.ts';
import { checkGroup, checkGroupExists } from './groups.ts';
import { checkNameServers } from './name-servers.ts';
import { checkLeftovers, checkStrangers } from './retry-topics.ts';
import type { Survey } from './survey.ts';
import { checkDeadLetters, checkTopic } from './topics.ts';

/** A site's name servers, the brokers in their routes, and its topics and groups there. It changes nothing. */
export async function checkThroughNameServers(
  connection: Connection,
  needs: Need[],
  { inVpc, draining }: { inVpc: boolean; draining: string[] },
): Promise<Check[]> {
  const topics = [...new Set(needs.map(({ topic }) => topic))];
  const proxied = !isClassic(connection);
  const { checks, working } = await checkNameServers(connection, topics, inVpc);
  const [nameServer] = working;
  if (!nameServer) {
    const subject = proxied ? 'brokers and offsets' : 'brokers, topics and groups';
    return [...checks, check('unchecked', subject, 'No name server could be used.')];
  }

  const cluster = openCluster({ ...connection, nameServers: working });
  try {
    const route = remembered(cluster);
    const sets = await brokerSets(cluster, nameServer, await Promise.all(topics.map(route)));
    const brokers = await Promise.all(sets.map((set) => checkBrokerSet(cluster, set, { inVpc, proxied })));
    const survey = { cluster, proxied, draining, route, masters: brokers.flatMap(({ master }) => master ?? []) };
    const found = [...checks, ...brokers.flatMap(({ checks }) => checks), ...(await checkNeeds(survey, needs))];
    return found.map((each) => withPlace(each, nameServer, sets));
  } finally {
    cluster.close();
  }
}

function remembered(cluster: Cluster): Survey['route'] {
  const routes = new Map<string, Promise<Told<RouteBroker[]>>>();
  return (topic) => {
    const route = routes.get(topic) ?? told(cluster.route(topic));
    routes.set(topic, route);
    return route;
  };
}

/** Those that have our topics. Without any, all of them, since the commands that create topics depend on the release. */
async function brokerSets(cluster: Cluster, nameServer: string, routes: Told<RouteBroker[]>[]): Promise<BrokerSet[]> {
  const routed = routes.flatMap((route) => (route instanceof BrokerError ? [] : route));
  const sets = routed.length > 0 ? routed : await told(allBrokers(cluster, nameServer));
  if (sets instanceof BrokerError) return [];
  return [...new Map(sets.map((set) => [set.name, set])).values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

async function checkNeeds(survey: Survey, needs: Need[]): Promise<Check[]> {
  const few = pLimit(8);
  const each = async <Item>(items: Item[], look: (survey: Survey, item: Item) => Promise<Check[]>): Promise<Check[]> =>
    (await Promise.all(items.map((item) => few(look, survey, item)))).flat();
  const subscriptions = needs.flatMap(({ subscription }) => subscription ?? []);
  const groupChecks = [...(await each(subscriptions, checkGroup)), ...(await each(subscriptions, checkStrangers))];
  // The proxy is asked about the rest, since it is what the bridge and the relay will ask.
  if (survey.proxied) return groupChecks;

  const groups = [...new Set(subscriptions.map(({ group }) => group))];
  return [
    ...(await each(needs, checkTopic)),
    ...groupChecks,
    ...(groups.length > 0 ? checkGroupExists(survey, DEAD_LETTER_READER.group, survey.masters) : []),
    ...(await each(groups, checkDeadLetters)),
    ...(await each(subscriptions, checkLeftovers)),
  ];
}

/** Fills in what a command needs. A name that the broker sent is used only if a shell would read it as one word. */
function withPlace(found: Check, nameServer: string, sets: BrokerSet[]): Check {
  const [only = '', another] = new Set(sets.map(({ cluster }) => cluster));
  const cluster = another === undefined && /^[\w.-]+$/.test(only) ? only : 'CLUSTER';
  const fill = (text: string): string =>
    text.replace('-n NAMESRV', `-n ${nameServer}`).replace('-c CLUSTER', `-c ${cluster}`);
  return { ...found, detail: fill(found.detail), fix: found.fix && fill(found.fix) };
}
