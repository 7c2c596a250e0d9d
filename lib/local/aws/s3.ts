import { type Reply, ServiceError, unsupported } from './reply.ts';
import type { Service } from './service.ts';

const MAX_KEY_BYTES = 1_024;

export function createS3(): Service {
  const buckets = new Map<string, Map<string, Buffer>>();
  const reply = (status: number, body: Buffer = Buffer.alloc(0)): Reply => ({ status, headers: {}, body });

  function objects(bucket: string): Map<string, Buffer> {
    const found = buckets.get(bucket);
    if (!found) throw new ServiceError('NoSuchBucket', `The bucket ${bucket} does not exist.`, { status: 404 });
    return found;
  }
  return {
    CreateBucket({ Bucket }) {
      if (!/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/.test(Bucket)) {
        throw new ServiceError('InvalidBucketName', `${Bucket} is not a valid bucket name.`);
      }
      if (!buckets.has(Bucket)) buckets.set(Bucket, new Map());
      return reply(200);
    },
    PutObject({ Bucket, Key, Body, ContentEncoding }) {
      if (ContentEncoding?.includes('aws-chunked')) throw unsupported('streamed uploads. Pass the body as bytes');
      if (Buffer.byteLength(Key) > MAX_KEY_BYTES) throw new ServiceError('KeyTooLongError', 'Your key is too long.');
      objects(Bucket).set(Key, Buffer.from(Body));
      return reply(200);
    },
    GetObject({ Bucket, Key }) {
      const body = objects(Bucket).get(Key);
      if (!body) throw new ServiceError('NoSuchKey', 'The specified key does not exist.', { status: 404 });
      return reply(200, Buffer.from(body));
    },
    DeleteObject({ Bucket, Key }) {
      objects(Bucket).delete(Key);
      return reply(204);
    },
  };
}
