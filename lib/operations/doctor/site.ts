import type { Platform } from '../../aws/platform.ts';
import { type Clock, systemClock } from '../../core/clock.ts';
import { reportError } from '../../core/error-report.ts';
import { InputError } from '../../core/errors.ts';
import { BrokerError, hasProblem } from '../../rocketmq/broker-error.ts';
import { connectionTo } from '../../rocketmq/connection.ts';
import type { BrokerSettings } from '../../topology/settings.ts';
import type { Topology } from '../../topology/topology.ts';
import { needsAt } from './broker-needs.ts';
import { type Check, check } from './check.ts';
import { type Answer, ask, checkCluster } from './cluster.ts';

export interface SiteContext {
  topology: Topology;
  readSecret: Platform['readSecret'];
  /** The bridge runs in a VPC, so what this machine cannot reach, it still may. */
  inVpc: boolean;
  production: boolean;
  clock?: Clock;
}

/** One entry of `brokers`: its secrets, every endpoint, and then the cluster behind them. */
export async function checkSite(site: string, broker: BrokerSettings, context: SiteContext): Promise<Check[]> {
  const needs = needsAt(context.topology, site);
  const [first] = needs;
  if (!first) return [check('unchecked', 'endpoints', 'Nothing is consumed from this site, or published to it.')];
  const connection = connectionTo(broker, context.readSecret);
  const clear = context.production && !broker.tls;
  const warnings = clear ? [check('warning', 'TLS', 'Production messages travel in the clear. Set tls: true.')] : [];
  const skipped = (why: string): Check => check('unchecked', 'topics and groups', why);

  try {
    await connection.secrets({ fresh: false });
  } catch (error) {
    return [...warnings, secretCheck(error, broker), skipped('The broker was not asked without its secrets.')];
  }

  const answers = await Promise.all(
    connection.endpoints.map(async (endpoint) => {
      const direct = { ...connection, endpoints: [endpoint] };
      return { endpoint, direct, answer: await ask(direct, first) };
    }),
  );
  const working = answers.find(({ answer }) => !hasProblem(answer, 'unreachable', 'tls', 'route'));
  const endpoints = answers.map(({ endpoint, answer }) => endpointCheck(endpoint, answer, broker, context.inVpc));
  const cluster = working
    ? await checkCluster(working.direct, site, needs, context.clock ?? systemClock)
    : [skipped('No endpoint could be used.')];
  return [...warnings, ...endpoints, ...cluster];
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
  if (inVpc && hasProblem(answer, 'unreachable', 'route')) {
    const advice = 'The bridge runs in a VPC, and may have a way that this machine lacks. Run doctor from inside it.';
    return check('unchecked', subject, `${advice} From here: ${answer.message}`);
  }
  if (hasProblem(answer, 'unreachable', 'tls', 'route', 'credentials', 'failed')) {
    return check('problem', subject, answer.message);
  }
  const security = `${broker.tls ? 'TLS' : 'no TLS'}, ${broker.credentialsSecret ? 'with' : 'no'} credentials`;
  const route =
    answer instanceof BrokerError ? '' : `, routes to ${answer.proxies.map(({ address }) => address).join(', ')}`;
  return check('ok', subject, `answers (${security})${route}`);
}
