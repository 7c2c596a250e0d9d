import { once } from 'node:events';
import type { Command } from 'commander';
import { connect, stageOptions } from '../connect.ts';
import { parsePort } from '../port-option.ts';
import { examples, interruption } from '../run-program.ts';
import { note } from '../terminal.ts';

export function addMetricsCommand(program: Command): void {
  stageOptions(program.command('metrics'))
    .summary('serve /metrics for Prometheus')
    .description("Serves a stage's metrics on 127.0.0.1 until it is interrupted. It reads the stage only when scraped.")
    .option('--port <port>', 'the port to listen on', parsePort, 9557)
    .option('--no-cloudwatch', 'leave out rates and alarms, which CloudWatch bills for')
    .addHelpText('after', examples('metrics --stage prod', 'metrics --local --port 9600'))
    .action(async (options) => {
      const { startMetricsServer } = await import('../../operations/status/metrics-server.ts');
      const cloudWatch = options.cloudwatch && !options.local;
      const server = await startMetricsServer(await connect(options), { port: options.port, cloudWatch });
      const interrupted = once(interruption(), 'abort');
      note(`Serving ${server.url}`);
      await interrupted;
      await server.stop();
    });
}
