import type { Platform } from '../../aws/platform.ts';
import { type Clock, systemClock } from '../../core/clock.ts';
import { reportError } from '../../core/error-report.ts';
import { InputError } from '../../core/errors.ts';
import { BrokerError, hasProblem } from '../../rocketmq/broker-error.ts';
import { type Connection, connectionTo, isClassic } from '../../rocketmq/connection.ts';
import type { BrokerSettings } from '../../topology/settings.ts';
import type { Topology } from '../../topology/topology.ts';
import { type Need, needsAt } from './broker-needs.ts';
import { type Check, check, distinct, outOfReach } from './check.ts';
import { checkThroughNameServers } from './classic/cluster.ts';
import { type Answer, ask, checkThroughProxy } from './proxy.ts';
import type { Starts } from './start.ts';

export interface SiteContext {
  topology: Topology;
  readSecret: Platform['readSecret'];
  /** The bridge runs in a VPC, so what this machine cannot reach, it still may. */
  inVpc: boolean;
  production: boolean;
  deployTime: Starts['deployTime'];
  clock?: Clock;
}

const skipped = (why: string): Check => check('unchecked', 'topics and groups', why);

/** One entry of `brokers`: its secrets, every name server and endpoint, and the cluster behind them. */
export async function checkSite(site: string, broker: BrokerSettings, context: SiteContext): Promise<Check[]> {
  const needs = needsAt(context.topology, site);
  if (needs.length === 0)
    return [check('unchecked', 'brokers', 'Nothing is consumed from this site, or published to it.')];
  const connection = connectionTo(broker, context.readSecret);
  const clear = context.production && !broker.tls;
  const warnings = clear ? [check('warning', 'TLS', 'Production messages travel in the clear. Set tls: true.')] : [];

  try {
    await connection.secrets({ fresh: false });
  } catch (error) {
    return [...warnings, secretCheck(error, broker), skipped('The broker was not asked without its secrets.')];
  }

  const stage = { inVpc: context.inVpc, draining: context.topology.draining };
  // First, since a proxy may create the groups that it is asked about.
  const classic = broker.nameServers ? await checkThroughNameServers(connection, needs, stage) : [];
  const proxied = isClassic(connection) ? [] : await checkEndpoints(site, broker, connection, needs, context);
  return distinct([...warnings, ...classic, ...proxied]);
}

async function checkEndpoints(
  site: string,
  broker: BrokerSettings,
  connection: Connection,
  needs: Need[],
  { topology, deployTime, inVpc, clock = systemClock }: SiteContext,
): Promise<Check[]> {
  const answers = await Promise.all(
    connection.endpoints.map(async (endpoint) => {
      const direct = { ...connection, endpoints: [endpoint] };
      return { endpoint, direct, answer: await ask(direct, needs[0] as Need) };
    }),
  );
  const working = answers.find(({ answer }) => !hasProblem(answer, 'unreachable', 'tls', 'route'));
  const endpoints = answers.map(({ endpoint, answer }) => endpointCheck(endpoint, answer, broker, inVpc));
  const cluster = working
    ? await checkThroughProxy(working.direct, site, needs, { groups: topology.groups, deployTime, clock })
    : [skipped('No endpoint could be used.')];
  return [...endpoints, ...cluster];
}

function secretCheck(error: unknown, { credentialsSecret, caSecret }: BrokerSettings): Check {
  const { name, message } = reportError(error);
  const subject = `secrets ${[credentialsSecret, caSecret].filter(Boolean).join(', ')}`;
  if (error instanceof InputError) return check('problem', subject, message);
  if (name === 'ResourceNotFoundException') {
    return check('problem', subject, 'Secrets Manager lacks one of them. Create it, as docs/deploy.md shows.');
  }
  return check('unchecked', subject, `They cannot be read from here (${message}). Check --profile and its rights.`);
}

function endpointCheck(endpoint: string, answer: Answer, broker: BrokerSettings, inVpc: boolean): Check {
  const subject = `endpoint ${endpoint}`;
  if (hasProblem(answer, 'unreachable', 'route')) return outOfReach(subject, answer.message, inVpc);
  if (hasProblem(answer, 'tls', 'credentials', 'failed')) {
    return check('problem', subject, answer.message);
  }
  const security = `${broker.tls ? 'TLS' : 'no TLS'}, ${broker.credentialsSecret ? 'with' : 'no'} credentials`;
  const route =
    answer instanceof BrokerError ? '' : `, routes to ${answer.proxies.map(({ address }) => address).join(', ')}`;
  return check('ok', subject, `answers (${security})${route}`);
}
