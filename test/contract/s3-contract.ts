import { randomBytes } from 'node:crypto';
import { S3 } from '@aws-sdk/client-s3';
import { expect, test } from 'vitest';
import { type Bucket, openBucket } from '../../lib/store/bucket.ts';
import { type BackEnd, type Differences, refusal, useBackEnd } from './aws-back-end.ts';

export function s3Contract(start: () => Promise<BackEnd>, differences: Differences = {}): void {
  let bucket: Bucket;
  let missing: Bucket;
  const { compare } = useBackEnd(start, differences, async ({ aws }) => {
    await new S3(aws).createBucket({ Bucket: 'contract' });
    bucket = openBucket(aws, 'contract');
    missing = openBucket(aws, 'missing');
  });
  const text = async (key) => Buffer.from(await bucket.get(key)).toString();

  test('objects from no bytes to 4 MiB come back unchanged', async () => {
    for (const size of [0, 1, 4 * 1_048_576]) {
      const bytes = randomBytes(size);
      await bucket.put(`size/${size}`, bytes);
      expect(bytes.equals(await bucket.get(`size/${size}`))).toBe(true);
    }
  });

  test('keys that differ only in their escaping are different objects', async () => {
    const keys = ['a b', 'a+b', 'a%20b', 'a/b', 'a%2Fb', 'a?b#c', '订单/🚀'];
    for (const key of keys) await bucket.put(key, Buffer.from(key));
    expect(await Promise.all(keys.map(text))).toEqual(keys);
  });

  test('a put replaces the object', async () => {
    for (const version of ['first', 'second']) await bucket.put('replaced', Buffer.from(version));
    expect(await text('replaced')).toBe('second');
  });

  test('a deleted object is gone, and deleting it again succeeds', async () => {
    await bucket.put('deleted', Buffer.from('x'));
    await bucket.delete('deleted');
    await bucket.delete('deleted');
    expect(await refusal(bucket.get('deleted'))).toBe('NoSuchKey');
  });

  test('a bucket that does not exist is named as the cause', async () => {
    expect(await refusal(missing.put('x', Buffer.from('x')))).toBe('NoSuchBucket');
    expect(await refusal(missing.get('x'))).toBe('NoSuchBucket');
  });

  compare('a key has at most 1,024 bytes', { refused: 'KeyTooLongError' }, () => {
    const key = '中'.repeat(342);
    return bucket.put(key, Buffer.from('x')).then(
      async () => ({ stored: await text(key) }),
      (error) => ({ refused: error.name }),
    );
  });
}
