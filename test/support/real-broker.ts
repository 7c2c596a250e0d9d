import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { BrokerLayout, TopicLayout } from '../../lib/local/broker/layout.ts';
import { freePortRange } from './ports.ts';
import { type RunningProcess, startProcess } from './processes.ts';

const run = promisify(execFile);
const BROKER = fileURLToPath(new URL('../../broker', import.meta.url));
// The optimising compiler costs a short-lived JVM more than it saves.
const JAVA_OPTS = '-XX:TieredStopAtLevel=1';

/** The administrator of a broker that has `users`. */
export const ADMINISTRATOR = { accessKey: 'administrator', secretKey: 'admin-password' };

export type RocketMqVersion = '4.8.0' | '4.9.7' | '5.5.0';

export interface RealTopicLayout extends TopicLayout {
  /** The only master that has the topic, such as `broker-b`. Otherwise each has `queues` of it. */
  on?: string;
}

export interface RealBrokerOptions extends BrokerLayout {
  /** 5.5.0 unless given. Only 5.5.0 has a gRPC proxy. */
  version?: RocketMqVersion;
  /** On 4.x: how many masters, called `broker-a`, `broker-b` and so on. 1 unless given. */
  masters?: number;
  /** On 4.x: gives each master a slave, such as `broker-a-slave`. */
  slaves?: boolean;
  /** How many name servers, called `name-server-1` and so on. 1 unless given. */
  nameServers?: number;
  topics?: Record<string, RealTopicLayout>;
  /**
   * Turns on ACL. `allow` lists resources such as `Topic:orders` and `Group:billing`.
   * On 4.x, a name and a password need 7 characters or more.
   */
  users?: Record<string, { password: string; allow: string[] }>;
  /** Serves TLS on every port, with a certificate from a new private CA. Plain text is still accepted. */
  tls?: boolean;
  /** Further lines of broker.conf. */
  settings?: Record<string, string>;
}

export interface ClassicMessage {
  body: string | Uint8Array;
  tag?: string;
  keys?: string[];
  /** In `selector` mode, picks the queue. */
  shard?: string;
}

/** The modes are described at the top of broker/common/ClassicProducer.java. */
export interface ClassicOptions {
  mode?: 'sync' | 'batch' | 'selector' | 'delay' | 'commit' | 'rollback';
  /** The client of 4.8.0 has only ZLIB. */
  compression?: 'ZLIB' | 'LZ4' | 'ZSTD';
  /** Has this version of fastjson write each body anew. Only 5.5.0 comes with 2. */
  fastjson?: 1 | 2;
  properties?: Record<string, string>;
  /** Sends the messages this many times over. */
  count?: number;
}

export interface RealBroker {
  version: RocketMqVersion;
  /** HOST:PORT of the gRPC proxy. On 4.x nothing listens there. */
  endpoint: string;
  /** HOST:PORT of the first name server. */
  nameServer: string;
  nameServers: string[];
  nameServerPort: number;
  /** The private CA's certificate as PEM, with `tls`. */
  ca?: string;
  /** Sends with the version's classic Java producer, which compresses from 4 KiB. It needs the first name server. */
  produce(topic: string, messages: ClassicMessage[], options?: ClassicOptions): Promise<void>;
  /** Runs one of the commands in broker/common/Command.java, such as `stop name-server-1`, and waits for new routes. */
  command(line: string): Promise<void>;
  /** Runs the version's `mqadmin`, without credentials, and returns all that it printed. It exits with 0 on errors too. */
  mqadmin(command: string, ...args: string[]): Promise<string>;
  /** `kill -9` of every server. */
  kill(): Promise<void>;
  /** Starts every server again, on the same ports and stores. */
  restart(): Promise<void>;
  /** Ends it and removes its store. */
  stop(): Promise<void>;
}

/** Apache RocketMQ in one JVM, with the short times that broker/common/Options.java lists under `--fast`. */
export async function startRealBroker(options: RealBrokerOptions = {}): Promise<RealBroker> {
  const { version = '5.5.0', masters = 1, nameServers: nameServerCount = 1 } = options;
  const directory = await mkdtemp(join(tmpdir(), 'splashdown-broker-'));
  // Each master and its slave use ten ports, starting two below the master's own.
  const grpcPort = await freePortRange(1 + nameServerCount + 10 * masters);
  const nameServerPort = grpcPort + 1;
  const brokerPort = nameServerPort + nameServerCount + 2;
  const nameServers = Array.from({ length: nameServerCount }, (_, index) => `127.0.0.1:${nameServerPort + index}`);
  const tls = options.tls ? await issueCertificate(directory) : undefined;
  const acl = options.users ? ['--acl', `${ADMINISTRATOR.accessKey}:${ADMINISTRATOR.secretKey}`] : [];
  const args = [
    ...['--version', version, '--data', directory, '--fast', '--stdin', ...acl],
    ...['--namesrv-port', `${nameServerPort}`, '--name-servers', `${nameServerCount}`],
    ...['--broker-port', `${brokerPort}`],
    ...(version === '5.5.0' ? ['--grpc-port', `${grpcPort}`] : []),
    ...(masters > 1 ? ['--masters', `${masters}`] : []),
    ...(options.slaves ? ['--slaves'] : []),
    ...(tls ? ['--tls', `${tls.certificateFile},${tls.keyFile}`] : []),
    ...Object.entries(options.settings ?? {}).flatMap(([key, value]) => ['--broker', `${key}=${value}`]),
  ];
  /** Run at every start, so that a restart keeps what commands have changed since the first. */
  const layout = commandsFor(options);
  // A JVM that is killed leaves its temporary files: RocksDB's library, and a key for TLS.
  const env = { JAVA_OPTS: `${JAVA_OPTS} -Djava.io.tmpdir=${directory}` };
  const start = (): Promise<RunningProcess> =>
    startProcess(join(BROKER, 'run.sh'), [...args, ...layout.flatMap((line) => ['--create', line])], {
      ready: /^READY/m,
      env,
      timeoutMs: 600_000,
    });
  const runTool = (script: string, flags: string[]): Promise<{ stdout: string; stderr: string }> =>
    run(join(BROKER, script), ['--version', version, ...flags], {
      env: { ...process.env, JAVA_OPTS },
      maxBuffer: Infinity,
    });

  let jvm = await start();
  let files = 0;
  let lastCommand: Promise<unknown> = Promise.resolve();
  return {
    version,
    endpoint: `127.0.0.1:${grpcPort}`,
    nameServer: `127.0.0.1:${nameServerPort}`,
    nameServers,
    nameServerPort,
    ca: tls?.ca,
    async produce(topic, messages, { mode = 'sync', compression = 'ZLIB', properties = {}, count = 1, fastjson } = {}) {
      const file = join(directory, `messages-${files++}.tsv`);
      await writeFile(file, messages.map(toLine).join(''));
      await runTool('produce.sh', [
        ...['--namesrv-port', `${nameServerPort}`, '--topic', topic, '--messages', file, ...acl],
        ...['--mode', mode, '--compression', compression, '--count', `${count}`],
        ...(fastjson ? ['--fastjson', `${fastjson}`] : []),
        ...Object.entries(properties).flatMap(([key, value]) => ['--property', `${key}=${value}`]),
      ]);
      await rm(file);
    },
    async command(line) {
      const answered = lastCommand.then(() => sendCommand(jvm, line));
      lastCommand = answered.catch(() => {});
      await answered;
      if (/^(topic|group|user) /.test(line)) layout.push(line);
    },
    async mqadmin(command, ...flags) {
      const { stdout, stderr } = await runTool('mqadmin.sh', [command, '-n', nameServers.join(';'), ...flags]);
      return stdout + stderr;
    },
    kill: () => jvm.kill(),
    async restart() {
      await jvm.kill();
      jvm = await start();
    },
    async stop() {
      await jvm.kill();
      await rm(directory, { recursive: true, force: true });
    },
  };
}

async function sendCommand(jvm: RunningProcess, line: string): Promise<void> {
  const answers = (): string[] => jvm.output().match(/^(OK|ERROR) .*\n/gm) ?? [];
  const earlier = answers().length;
  const ended = jvm.exited.then(() => true);
  jvm.write(`${line}\n`);
  while (answers().length === earlier) {
    if (await Promise.race([ended, sleep(20)])) throw new Error(`The broker ended before it answered "${line}".`);
  }
  const answer = answers()[earlier] as string;
  if (answer.startsWith('ERROR')) throw new Error(answer.trim());
}

function toLine({ tag = '', keys = [], shard = '', body }: ClassicMessage): string {
  return `${[tag, keys.join(' '), shard, Buffer.from(body).toString('base64')].join('\t')}\n`;
}

function commandsFor({ topics = {}, groups = {}, users = {} }: RealBrokerOptions): string[] {
  return [
    ...Object.entries(topics).map(
      ([name, { type = 'NORMAL', queues = 4, on }]) =>
        `topic ${name} type=${type} queues=${queues}${on ? ` on=${on}` : ''}`,
    ),
    ...Object.entries(groups).map(
      ([name, { ordered = false, retries = 16 }]) => `group ${name} ordered=${ordered} retries=${retries}`,
    ),
    ...Object.entries(users).map(
      ([name, { password, allow }]) => `user ${name} password=${password} allow=${allow.join(',')}`,
    ),
  ];
}

async function issueCertificate(directory: string): Promise<{ ca: string; certificateFile: string; keyFile: string }> {
  const issue = (name: string, ...flags: string[]): Promise<unknown> =>
    run(
      'openssl',
      [
        ...['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '2', '-subj', `/CN=${name}`],
        ...['-keyout', `${name}.key`, '-out', `${name}.pem`, ...flags],
      ],
      { cwd: directory },
    );
  await issue('ca');
  await issue('broker', '-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', 'subjectAltName=IP:127.0.0.1');
  return {
    ca: await readFile(join(directory, 'ca.pem'), 'utf8'),
    certificateFile: join(directory, 'broker.pem'),
    keyFile: join(directory, 'broker.key'),
  };
}
