import type { AwsClientConfig } from '../../aws/platform.ts';
import { CREDENTIALS, REGION } from './account.ts';
import type { WireRequest } from './call.ts';
import type { RequestHandler } from './request-handler.ts';

/** No signature is ever checked here. The header is read only for the name of the service. */
const NAMING_SCHEME = {
  schemeId: 'aws.auth#sigv4',
  identityProvider: () => async () => CREDENTIALS,
  signer: {
    async sign(request: Pick<WireRequest, 'headers'>, _identity: unknown, { name }: { name: string }) {
      request.headers.authorization = `AWS4-HMAC-SHA256 Credential=${CREDENTIALS.accessKeyId}/0/${REGION}/${name}/aws4_request`;
      return request;
    },
  },
};

/** Each new client would look for these in the variables and the shared files, and none matters without a network. */
const SETTLED = {
  defaultsMode: 'legacy',
  useFipsEndpoint: false,
  useDualstackEndpoint: false,
  accountIdEndpointMode: 'disabled',
  authSchemePreference: [],
  userAgentAppId: async () => undefined,
  defaultUserAgentProvider: async () => [],
};

/** For SDK clients in this process, without the work that only a request to AWS needs. */
export function inProcessConfig(endpoint: string, requestHandler: RequestHandler): AwsClientConfig {
  const shortcuts = { ...SETTLED, httpAuthSchemes: [NAMING_SCHEME] };
  return { ...shortcuts, endpoint, region: REGION, credentials: { ...CREDENTIALS }, requestHandler };
}
