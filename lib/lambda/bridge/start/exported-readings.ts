import type { DeployedReading } from './deploy-times.ts';

/** `TOPIC [FILTER] at SITE (ENDPOINTS)`, after the group's name or another such entry. */
const ENTRY = /[:;] ([\w%|-]+) \[.*?\] at ([a-z0-9]+) \(/g;

/**
 * What a stack read before it stored start times, from the values of its subscription exports. Those releases spoke
 * only gRPC. An export that is cut short, or says only `draining`, may stand for any of its group's readings.
 */
export function exportedReadings(exported: string[], wanted: DeployedReading[]): DeployedReading[] {
  return exported.flatMap((text) => {
    const group = text.slice(0, text.indexOf(':'));
    const listed = [...text.matchAll(ENTRY)].map(([, topic = '', site = '']) => ({ group, site, topic }));
    const possible = text.endsWith(')') ? [] : wanted.filter((reading) => reading.group === group);
    return [...listed, ...possible].map((reading) => ({ ...reading, grpcAlone: true }));
  });
}
