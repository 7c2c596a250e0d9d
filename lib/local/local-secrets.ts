import type { Platform } from '../aws/platform.ts';
import { InputError } from '../core/errors.ts';
import { SETTINGS_FILE } from '../topology/topology.ts';

/** Locally the settings stand in for Secrets Manager. */
export function localSecrets(secrets: Record<string, string>): Platform['readSecret'] {
  return async (id) => {
    if (Object.hasOwn(secrets, id)) return secrets[id] as string;
    throw new InputError(`${SETTINGS_FILE}: local.secrets has no "${id}". Add the value that local runs should use.`);
  };
}
