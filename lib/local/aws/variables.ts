import { devNull } from 'node:os';
import { CREDENTIALS, REGION } from './account.ts';

/** Those that lead to credentials or to an endpoint. Others, such as a handler's own AWS_BUCKET, stay. */
const LEADS_OUT =
  /^AWS_(PROFILE|DEFAULT_PROFILE|SESSION_TOKEN|SECURITY_TOKEN|CREDENTIAL_|ROLE_|WEB_IDENTITY_|CONTAINER_|BEARER_TOKEN_|ENDPOINT_URL_|IGNORE_CONFIGURED_ENDPOINT_URLS|USE_(FIPS|DUALSTACK)_ENDPOINT)/;

/** The changes to this process's variables that send any AWS SDK or CLI to the endpoint. `undefined` removes one. */
export function variablesFor(endpoint: string): Record<string, string | undefined> {
  const removed = Object.keys(process.env).filter((name) => LEADS_OUT.test(name));
  return {
    ...Object.fromEntries(removed.map((name) => [name, undefined])),
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: process.env.AWS_REGION || REGION,
    AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_EC2_METADATA_DISABLED: 'true',
  };
}
