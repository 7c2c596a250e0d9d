import type { Platform } from '../aws/platform.ts';
import type { StoredBody } from '../core/envelope.ts';
import type { Bucket } from './bucket.ts';

/** Objects under this prefix expire once no queue can still name them. All others stay until they are removed. */
export const QUEUED_BODIES = { prefix: 'queued/', expiryDays: 60 };

export interface BodyStore {
  read(body: StoredBody): Promise<Uint8Array>;
  /** Uploads the bytes if `body` names an object, and does nothing for a body that travels inline. */
  upload(body: StoredBody, bytes: Uint8Array): Promise<void>;
  remove(body: StoredBody): Promise<void>;
}

export function createBodyStore({ aws, resources }: Pick<Platform, 'aws' | 'resources'>): BodyStore {
  let opened: Promise<Bucket> | undefined;
  // Loaded on first use: the S3 client is large, and most functions never meet a large body.
  const bucket = (): Promise<Bucket> =>
    (opened ??= import('./bucket.ts').then(({ openBucket }) => openBucket(aws, resources.bodyBucket)));

  const upload: BodyStore['upload'] = async (body, bytes) => {
    if ('s3' in body) await (await bucket()).put(body.s3, bytes);
  };
  return {
    upload,
    async read(body) {
      if ('s3' in body) return (await bucket()).get(body.s3);
      return 'text' in body ? Buffer.from(body.text) : Buffer.from(body.base64, 'base64');
    },
    async remove(body) {
      if ('s3' in body) await (await bucket()).delete(body.s3);
    },
  };
}
