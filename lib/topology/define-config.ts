import type { SettingsInput } from './settings.ts';

/** Gives `splashdown.config.ts` its types. The settings are checked when they are loaded. */
export function defineConfig(settings: SettingsInput): SettingsInput {
  return settings;
}
