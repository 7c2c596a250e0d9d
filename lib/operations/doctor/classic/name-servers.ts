import { BrokerError, hasProblem, type Told, told } from '../../../rocketmq/broker-error.ts';
import { openCluster } from '../../../rocketmq/classic/cluster.ts';
import type { RouteBroker } from '../../../rocketmq/classic/route.ts';
import type { Connection } from '../../../rocketmq/connection.ts';
import { type Check, check, outOfReach } from '../check.ts';

type Routes = Told<RouteBroker[]>[];

/** Asks each name server by itself, since failover would hide one that is down. Those that know most come first. */
export async function checkNameServers(
  connection: Connection,
  topics: string[],
  inVpc: boolean,
): Promise<{ checks: Check[]; working: string[] }> {
  const answers = await Promise.all(
    connection.nameServers.map(async (address) => {
      const cluster = openCluster({ ...connection, nameServers: [address] });
      const routes = await Promise.all(topics.map((topic) => told(cluster.route(topic)))).finally(cluster.close);
      const failure = routes
        .filter((route) => route instanceof BrokerError)
        .find(({ problem }) => problem !== 'no-topic');
      return { address, failure, known: knownIn(routes, topics) };
    }),
  );
  const all = [...new Set(answers.flatMap(({ known }) => known))];
  const checks = answers.map(({ address, failure, known }) => {
    const subject = `name server ${address}`;
    if (failure && !hasProblem(failure, 'unreachable')) return check('problem', subject, (failure as Error).message);
    if (failure) return outOfReach(subject, failure.message, inVpc);
    const lacks = all.filter((each) => !known.includes(each));
    if (lacks.length === 0) return check('ok', subject, `answers (${connection.tls ? 'TLS' : 'no TLS'})`);
    const detail =
      `It lacks ${lacks.join(', ')}, which another name server has. Unless it has just started, add it to ` +
      "namesrvAddr in each broker's broker.conf, or check that it belongs to this cluster.";
    return check('problem', subject, detail);
  });
  const working = answers.filter(({ failure }) => !failure).sort((a, b) => b.known.length - a.known.length);
  return { checks, working: working.map(({ address }) => address) };
}

function knownIn(routes: Routes, topics: string[]): string[] {
  return routes.flatMap((route, at) =>
    route instanceof BrokerError
      ? []
      : route.filter(({ master }) => master).map(({ name }) => `${topics[at]} on ${name}`),
  );
}
