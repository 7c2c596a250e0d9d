import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openCluster } from '../../lib/rocketmq/classic/cluster.ts';
import { plainClassicConnection } from '../../lib/rocketmq/connection.ts';
import { CHECKOUT, runCommand, temporaryFolder } from '../support/cli.ts';
import { freePortRange } from '../support/ports.ts';
import { startProcess } from '../support/processes.ts';

const RUN = join(CHECKOUT, 'broker/run.sh');
const TOPICS = readFileSync(join(CHECKOUT, 'broker/example.txt'), 'utf8').match(/(?<=^topic )\S+/gm);
/** As Linux writes 127.0.0.1, and the state LISTEN. */
const [LOOPBACK, LISTENING] = ['0100007F', '0A'];

function listeningAddresses(pid: number) {
  const files = readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`);
    } catch {
      // Closed since it was listed.
      return [];
    }
  });
  return readdirSync(`/proc/${pid}/net`)
    .filter((table) => /^tcp6?$/.test(table))
    .flatMap((table) => readFileSync(`/proc/${pid}/net/${table}`, 'utf8').split('\n'))
    .map((line) => line.trim().split(/ +/))
    .filter((row) => row[3] === LISTENING && files.includes(`socket:[${row[9]}]`))
    .map((row) => row[1].split(':')[0]);
}

test.for([
  ['4.8', '4.8.0'],
  ['4.9', '4.9.7'],
  ['5.5', '5.5.0'],
])(
  'npm run broker -- --version %s serves its topics on loopback only, and says how to connect',
  async ([short, full]) => {
    // Not the usual ports, which a developer's own broker may have.
    const port = await freePortRange(6);
    const ports = ['--namesrv-port', `${port}`, '--broker-port', `${port + 3}`];
    const grpc = short === '5.5' ? ['--grpc-port', `${port + 5}`] : [];
    const folder = await temporaryFolder({});
    const broker = await startProcess(RUN, ['--version', short, '--stdin', ...ports, ...grpc], {
      ready: /^Connect with .*\n/m,
      env: { TMPDIR: folder, JAVA_OPTS: `-XX:TieredStopAtLevel=1 -Djava.io.tmpdir=${folder}` },
      timeoutMs: 600_000,
    });
    onTestFinished(() => broker.kill());
    expect(broker.output()).toContain(`READY RocketMQ ${full} `);
    expect(new Set(listeningAddresses(broker.pid))).toEqual(new Set([LOOPBACK]));

    const cluster = openCluster(plainClassicConnection(broker.output().match(/--name-server (\S+)/)[1]));
    onTestFinished(cluster.close);
    for (const topic of TOPICS) expect(await cluster.route(topic)).toMatchObject([{ master: `127.0.0.1:${port + 3}` }]);
  },
);

test('a version that the launcher does not have is refused', async () => {
  expect(await runCommand(RUN, ['--version', '4.7'])).toMatchObject({
    code: 1,
    stderr: '--version is "4.7", but must be 4.8.0, 4.9.7 or 5.5.0.\n',
  });
});
