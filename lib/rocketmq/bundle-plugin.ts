import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Plugin } from 'esbuild';

const NAMESPACE = 'rocketmq-stand-in';

/** Dependencies of the client that a function cannot load, or has no use for. */
const STAND_INS: Record<string, string> = {
  // A native module.
  '@node-rs/crc32': "exports.crc32 = require('node:zlib').crc32;",
  // It writes under the home folder. Every client is given a logger instead.
  'egg-logger': '',
  // It runs ifconfig to find a MAC address, and message IDs get a random one anyway.
  address: 'exports.mac = () => {};',
};

const READS_VERSION = /^const VERSION = .*package\.json.*$/m;

/** Lets esbuild bundle rocketmq-client-nodejs, and the ZSTD decoder. */
export function rocketMqPlugin(): Plugin {
  return {
    name: 'rocketmq-client',
    setup(build) {
      build.onResolve({ filter: /^(@node-rs\/crc32|egg-logger|address)$/ }, ({ path, importer }) =>
        importer.includes('rocketmq-client-nodejs') ? { path, namespace: NAMESPACE } : undefined,
      );
      build.onLoad({ filter: /./, namespace: NAMESPACE }, ({ path }) => ({ contents: STAND_INS[path] }));
      build.onLoad({ filter: /rocketmq-client-nodejs[\\/]dist[\\/]client[\\/]UserAgent\.js$/ }, async ({ path }) => {
        const source = await readFile(path, 'utf8');
        if (!READS_VERSION.test(source)) {
          throw new Error(`${path} no longer reads its version as expected. Use the pinned rocketmq-client-nodejs.`);
        }
        const { version } = JSON.parse(await readFile(join(dirname(path), '../../package.json'), 'utf8'));
        return { contents: source.replace(READS_VERSION, `const VERSION = ${JSON.stringify(version)};`) };
      });
      // Given fetch, it reads its WebAssembly from a data URL, which loads Node's whole HTTP client at a cold start.
      build.onLoad({ filter: /[\\/]zstddec\.mjs$/ }, async ({ path }) => ({
        contents: `const fetch = undefined; ${await readFile(path, 'utf8')}`,
      }));
    },
  };
}
