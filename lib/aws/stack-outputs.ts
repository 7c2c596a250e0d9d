import { CloudFormationClient, paginateListExports } from '@aws-sdk/client-cloudformation';
import { InputError } from '../core/errors.ts';
import type { AwsClientConfig, Resources } from './platform.ts';

/** Exports have one name in a whole region, so they are found also when the construct is in a team's own stack. */
export function exportName(prefix: string, resource: keyof Resources): string {
  return `${prefix}:${resource}`;
}

/** The account was reached, and has no stack for the stage. */
export class NotDeployed extends InputError {}

/** Where a deployed stage keeps its data. `prefix` is the topology's. */
export async function findResources(aws: AwsClientConfig, prefix: string): Promise<Resources> {
  const client = new CloudFormationClient(aws);
  const exported = new Map<string | undefined, string | undefined>();
  for await (const { Exports = [] } of paginateListExports({ client }, {})) {
    for (const { Name, Value } of Exports) exported.set(Name, Value);
  }
  const region = await client.config.region();
  const find = (resource: keyof Resources): string => {
    const value = exported.get(exportName(prefix, resource));
    if (value) return value;
    throw new NotDeployed(
      `${prefix} is not deployed in ${region} of this account. Check --stage and --profile, or run "npx cdk deploy".`,
    );
  };
  return { stateTable: find('stateTable'), bodyBucket: find('bodyBucket'), queueUrlPrefix: find('queueUrlPrefix') };
}
