import { type Command, InvalidArgumentError, Option } from 'commander';

function isAddress(text: string): boolean {
  const port = Number(text.match(/^[A-Za-z0-9.-]+:(\d{1,5})$/)?.[1]);
  return port > 0 && port <= 65_535;
}

function parseProxy(text: string): string {
  if (isAddress(text)) return text;
  throw new InvalidArgumentError('Give HOST:PORT of the gRPC proxy, such as 127.0.0.1:8081.');
}

/** Several may be listed as in RocketMQ's own `-n`, or by repeating the option. */
function parseNameServers(text: string, earlier: string[] = []): string[] {
  const addresses = text.split(/[;,]/);
  if (addresses.every(isAddress)) return [...earlier, ...addresses];
  throw new InvalidArgumentError('Give HOST:PORT of a name server, such as 127.0.0.1:9876. Commas separate several.');
}

/** Adds the two ways to name a real broker, which the action gets as `BrokerAddresses`. */
export function brokerOptions(command: Command, purpose: string, conflicts: string[] = []): Command {
  const proxy = new Option('--broker <host:port>', `${purpose}, through its gRPC proxy`);
  const nameServer = new Option('--name-server <host:port>', 'the same through its name server, as 4.x needs');
  return command
    .addOption(proxy.argParser(parseProxy).conflicts(conflicts))
    .addOption(nameServer.argParser(parseNameServers).conflicts(conflicts));
}
