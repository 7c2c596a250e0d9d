import { ArnFormat, type Stack } from 'aws-cdk-lib';
import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import { awsName } from '../topology/aws-names.ts';

/** A policy statement. One without resources is left out. */
export interface Grant extends PolicyStatementProps {
  actions: string[];
  resources: string[];
  /** Why its resources have a wildcard. cdk-nag reports it as the reason. */
  wildcard?: string;
}

/** What Lambda's poller calls under a function's role. */
export const POLLING = ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'];

export function functionArn(stack: Stack, name: string): string {
  const arnFormat = ArnFormat.COLON_RESOURCE_NAME;
  return stack.formatArn({ service: 'lambda', resource: 'function', resourceName: name, arnFormat });
}

/** A transaction needs the action of each of its writes, and none of its own. */
export function tableGrant(tableArn: string, actions: string[], keyPrefixes?: string[]): Grant {
  return {
    actions: actions.map((action) => `dynamodb:${action}`),
    resources: [tableArn],
    conditions: keyPrefixes && {
      'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': keyPrefixes.map((prefix) => `${prefix}*`) },
    },
  };
}

/** Where the bodies of a group's held messages lie, or of every group's. */
export function heldBodies(group?: string): string {
  return group === undefined ? 'held/' : `held/${awsName(group)}/`;
}

export function bodyGrant(bucketArn: string, verb: 'Get' | 'Put' | 'Delete', prefixes: string[]): Grant {
  return {
    actions: [`s3:${verb}Object`],
    resources: prefixes.map((prefix) => `${bucketArn}/${prefix}*`),
    wildcard: 'Each body is an object of its own, under a prefix.',
  };
}

/** Takes names, and ARNs with or without the six characters that Secrets Manager appends. */
export function secretsGrant(stack: Stack, secrets: (string | undefined)[]): Grant {
  const arnFormat = ArnFormat.COLON_RESOURCE_NAME;
  const arnsOf = (id: string): string[] =>
    id.startsWith('arn:')
      ? [id, `${id}-??????`]
      : [stack.formatArn({ service: 'secretsmanager', resource: 'secret', resourceName: `${id}-??????`, arnFormat })];
  return { actions: ['secretsmanager:GetSecretValue'], resources: secrets.flatMap((id) => (id ? arnsOf(id) : [])) };
}
