import type { TransactWriteCommandInput } from '@aws-sdk/lib-dynamodb';
import { unmarshall } from '@aws-sdk/util-dynamodb';
import { toBusinessAttributes } from '../store/business-values.ts';
import type { Attributes } from '../store/marshalling.ts';
import type { Write } from '../store/writer.ts';

/** One of the `TransactItems` of the document client's `TransactWriteCommand`. */
export type DocumentWrite = NonNullable<TransactWriteCommandInput['TransactItems']>[number];

const VALUE_FIELDS = ['Item', 'Key', 'ExpressionAttributeValues'];

/** A user's write, by the rules of `tx`. `place` names it in an InputError. */
export function fromDocumentWrite(write: DocumentWrite, place: string): Write {
  const marshalled = (action: string, input: object): object =>
    Object.fromEntries(
      Object.entries(input).map(([field, value]) => [
        field,
        value && VALUE_FIELDS.includes(field) ? toBusinessAttributes(value, `${place}.${action}.${field}`) : value,
      ]),
    );
  return Object.fromEntries(
    Object.entries(write).map(([action, input]) => [action, input && marshalled(action, input)]),
  );
}

/** For the outbox's own writes. They hold only text and safe integers, which any document client passes on exactly. */
export function toDocumentWrite({ Put, Delete }: Write): DocumentWrite {
  const plain = (attributes: Attributes | undefined): Record<string, unknown> | undefined =>
    attributes && unmarshall(attributes);
  if (Put)
    return { Put: { ...Put, Item: plain(Put.Item), ExpressionAttributeValues: plain(Put.ExpressionAttributeValues) } };
  return {
    Delete: Delete && {
      ...Delete,
      Key: plain(Delete.Key),
      ExpressionAttributeValues: plain(Delete.ExpressionAttributeValues),
    },
  };
}
