/** One comparison. Both sides are measured in the same run. */
export interface Comparison {
  work: string;
  unit: string;
  measured: number;
  against: { name: string; measured: number };
  /** Bounds `measured` divided by `against.measured`. */
  target?: { atLeast: number } | { atMost: number };
  note?: string;
}

/** The default export of a `*.bench.ts` file. */
export type Benchmark = () => Promise<Comparison[]>;

export const figure = (value: number): string => value.toLocaleString('en', { maximumSignificantDigits: 3 });
