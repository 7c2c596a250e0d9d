export interface ConditionOptions {
  /**
   * What a failed condition means. `'retry'` is the default. `'skip'` means that nothing is left to do: none of the
   * writes happen, and the key counts as handled. `'permanent'` gives the message up.
   */
  ifConditionFails?: 'retry' | 'skip' | 'permanent';
  /** The error's message, such as `'Not enough tea in stock'`. */
  because?: string;
}

const MEANINGS = ['retry', 'skip', 'permanent'];

export function refuseUnknownMeaning(file: string, { ifConditionFails }: ConditionOptions): void {
  const meaning = ifConditionFails ?? 'retry';
  if (!MEANINGS.includes(meaning))
    throw new Error(`${file}: ifConditionFails is "${meaning}", but it must be one of ${MEANINGS.join(', ')}.`);
}
