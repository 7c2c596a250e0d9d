import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { BrokerLayout } from '../../lib/local/broker/layout.ts';
import { freePort, isListening } from './ports.ts';
import { type RunningProcess, startProcess } from './processes.ts';

const run = promisify(execFile);
const BROKER = fileURLToPath(new URL('../../broker', import.meta.url));
// The optimising compiler costs a short-lived JVM more than it saves.
const JAVA_OPTS = '-XX:TieredStopAtLevel=1';

export interface RealBrokerOptions extends BrokerLayout {
  /** Turns on ACL. `allow` lists resources such as `Topic:orders` and `Group:billing`. */
  users?: Record<string, { password: string; allow: string[] }>;
  /** Serves TLS with a certificate from a new private CA. Plain text is still accepted. */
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

/** The modes are described at the top of broker/ClassicProducer.java. */
export interface ClassicOptions {
  mode?: 'sync' | 'batch' | 'selector' | 'delay' | 'commit' | 'rollback';
  compression?: 'ZLIB' | 'LZ4' | 'ZSTD';
  /** Has this version of fastjson write each body anew. */
  fastjson?: 1 | 2;
  properties?: Record<string, string>;
  /** Sends the messages this many times over. */
  count?: number;
}

export interface RealBroker {
  /** HOST:PORT of the gRPC proxy. */
  endpoint: string;
  nameServerPort: number;
  /** The private CA's certificate as PEM, with `tls`. */
  ca?: string;
  /** Sends with the classic Java producer, which compresses from 4 KiB. It has no credentials. */
  produce(topic: string, messages: ClassicMessage[], options?: ClassicOptions): Promise<void>;
  /** `kill -9`. */
  kill(): Promise<void>;
  /** Starts it again, on the same ports and store. */
  restart(): Promise<void>;
  /** Ends it and removes its store. */
  stop(): Promise<void>;
}

/** Apache RocketMQ in one JVM, with 1 s as the shortest invisibility and poll, and a transaction check every 2 s. */
export async function startRealBroker(options: RealBrokerOptions = {}): Promise<RealBroker> {
  const directory = await mkdtemp(join(tmpdir(), 'splashdown-broker-'));
  const [grpcPort, nameServerPort, brokerPort] = [await freePort(), await freePort(), await freeBrokerPort()];
  const tls = options.tls ? await issueCertificate(directory) : undefined;
  const args = [
    ...['--data', directory, '--fast', '--stdin'],
    ...['--grpc-port', `${grpcPort}`, '--namesrv-port', `${nameServerPort}`, '--broker-port', `${brokerPort}`],
    ...(options.users ? ['--acl', 'admin:admin-password'] : []),
    ...(tls ? ['--tls', `${tls.certificateFile},${tls.keyFile}`] : []),
    ...Object.entries(options.settings ?? {}).flatMap(([key, value]) => ['--broker', `${key}=${value}`]),
    ...commandsFor(options).flatMap((command) => ['--create', command]),
  ];
  // A JVM that is killed leaves its temporary files: RocksDB's library, and a key for TLS.
  const env = { JAVA_OPTS: `${JAVA_OPTS} -Djava.io.tmpdir=${directory}` };
  const start = (): Promise<RunningProcess> =>
    startProcess(join(BROKER, 'run.sh'), args, { ready: /^READY/m, env, timeoutMs: 600_000 });

  let jvm = await start();
  let files = 0;
  return {
    endpoint: `127.0.0.1:${grpcPort}`,
    nameServerPort,
    ca: tls?.ca,
    async produce(topic, messages, { mode = 'sync', compression = 'ZLIB', properties = {}, count = 1, fastjson } = {}) {
      const file = join(directory, `messages-${files++}.tsv`);
      await writeFile(file, messages.map(toLine).join(''));
      const flags = [
        ...['--namesrv-port', `${nameServerPort}`, '--topic', topic, '--messages', file],
        ...['--mode', mode, '--compression', compression, '--count', `${count}`],
        ...(fastjson ? ['--fastjson', `${fastjson}`] : []),
        ...Object.entries(properties).flatMap(([key, value]) => ['--property', `${key}=${value}`]),
      ];
      await run(join(BROKER, 'produce.sh'), flags, { env: { ...process.env, JAVA_OPTS }, maxBuffer: Infinity });
      await rm(file);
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

function toLine({ tag = '', keys = [], shard = '', body }: ClassicMessage): string {
  return `${[tag, keys.join(' '), shard, Buffer.from(body).toString('base64')].join('\t')}\n`;
}

function commandsFor({ topics = {}, groups = {}, users = {} }: RealBrokerOptions): string[] {
  return [
    ...Object.entries(topics).map(
      ([name, { type = 'NORMAL', queues = 4 }]) => `topic ${name} type=${type} queues=${queues}`,
    ),
    ...Object.entries(groups).map(
      ([name, { ordered = false, retries = 16 }]) => `group ${name} ordered=${ordered} retries=${retries}`,
    ),
    ...Object.entries(users).map(
      ([name, { password, allow }]) => `user ${name} password=${password} allow=${allow.join(',')}`,
    ),
  ];
}

/** The broker also listens two ports below its own. */
async function freeBrokerPort(): Promise<number> {
  const port = await freePort();
  return (await isListening(port - 2)) ? freeBrokerPort() : port;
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
