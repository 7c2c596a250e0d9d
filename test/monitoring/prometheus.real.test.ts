import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startMetricsServer } from '../../lib/operations/status/metrics-server.ts';
import { createBrokerLagStore } from '../../lib/store/broker-lag-store.ts';
import { CHECKOUT, runCommand, temporaryFolder } from '../support/cli.ts';
import { points } from '../support/groups.ts';
import { startHarness } from '../support/harness.ts';
import { freePort } from '../support/ports.ts';
import { startProcess } from '../support/processes.ts';
import { stageWithCloudWatch } from './cloudwatch-stand-in.ts';

// These need prometheus and promtool on the PATH. Debian's package "prometheus" has both.

const RULES = join(CHECKOUT, 'monitoring/prometheus-rules.yml');

async function promtool(args: string[], input?: string) {
  const { code, stdout, stderr } = await runCommand('promtool', args, { input });
  expect(code, stdout + stderr).toBe(0);
}

test('the rules are valid, and each fires when it should', async () => {
  await promtool(['check', 'rules', RULES]);
  await promtool(['test', 'rules', 'test/monitoring/rules.promtool.yml']);
});

test("Prometheus scrapes a stage, alerts on its dead letter, and answers the dashboard's queries", async () => {
  const harness = await startHarness([points({ group: 'points|%', ordered: true })], {
    stage: { brokers: { main: { nameServers: ['127.0.0.1:1'] } } },
  });
  await harness.send('PAID', 'unreadable');
  await harness.settle();
  await createBrokerLagStore(harness.stores.table).save('points|%', {
    measuredAt: harness.clock.now(),
    messages: 3,
    age: 1,
    problems: [],
  });
  const values = {
    'HandlerTime SampleCount': 600,
    'HandlerTime p95': 40,
    'Delay p95': 300,
    'BridgeHeartbeat Sum': 20,
    'LineAge Maximum': 0,
  };
  const stage = stageWithCloudWatch(harness, { values, firing: ['test-dev-supervisorFailing'] });
  const server = await startMetricsServer(stage, { port: 0, cloudWatch: true });
  onTestFinished(server.stop);
  const scraped = await (await fetch(server.url)).text();
  await promtool(['check', 'metrics'], scraped);
  for (const [name] of readFileSync(RULES, 'utf8').matchAll(/\b(splashdown|rocketmq)_\w+/g))
    expect(scraped).toContain(`# TYPE ${name} `);

  const folder = await temporaryFolder({
    'prometheus.yml': JSON.stringify({
      global: { scrape_interval: '2s', evaluation_interval: '1s' },
      rule_files: [RULES],
      scrape_configs: [{ job_name: 'splashdown', static_configs: [{ targets: [new URL(server.url).host] }] }],
    }),
  });
  const address = `127.0.0.1:${await freePort()}`;
  const prometheus = await startProcess(
    'prometheus',
    ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=${address}`],
    { cwd: folder, ready: /ready to receive web requests/ },
  );
  onTestFinished(() => prometheus.kill());
  const api = async (path: string) => (await (await fetch(`http://${address}/api/v1/${path}`)).json()).data;

  await expect
    .poll(async () => (await api('alerts')).alerts, { timeout: 120_000, interval: 500 })
    .toMatchObject([
      {
        state: 'firing',
        labels: { alertname: 'SplashdownDeadLetters', group: 'points|%', severity: 'critical' },
        annotations: { summary: 'points|% has 1 dead letters', command: "splashdown dlq list --group 'points|%'" },
      },
    ]);
  const { panels } = JSON.parse(readFileSync(join(CHECKOUT, 'monitoring/grafana-dashboard.json'), 'utf8'));
  for (const { title, targets } of panels) {
    const query = targets[0].expr.replace(/\$(group|instance)/g, '.*');
    expect((await api(`query?${new URLSearchParams({ query })}`)).result, title).toHaveLength(1);
  }
});
