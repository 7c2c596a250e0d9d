import { InputError } from '../core/errors.ts';
import type { Settings } from '../topology/settings.ts';

/** The stage that was named, or else the only one, or else `dev`. */
export function chooseStage({ stages }: Settings, named?: string): string {
  const names = Object.keys(stages);
  const chosen = named ?? (names.length === 1 ? names[0] : names.find((name) => name === 'dev'));
  if (chosen !== undefined) return chosen;
  throw new InputError(`Choose a stage with --stage, or -c stage=NAME for cdk: ${names.join(', ')}.`);
}
