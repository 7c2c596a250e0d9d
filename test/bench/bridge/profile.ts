import { readFileSync, writeFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { basename, join } from 'node:path';
import { table } from '../../../lib/cli/terminal.ts';

const SHOWN = 30;

/** Makes a minified bundle's CPU profile name the source files, and gives its costliest files and functions. */
export function explainProfile(file: string, bundleFolder: string): string[] {
  const profile = JSON.parse(readFileSync(file, 'utf8'));
  const maps = new Map<string, SourceMap>();
  for (const { callFrame } of profile.nodes) {
    if (!callFrame.url.includes(bundleFolder)) continue;
    const mapFile = join(bundleFolder, `${basename(callFrame.url)}.map`);
    const map = maps.get(mapFile) ?? new SourceMap(JSON.parse(readFileSync(mapFile, 'utf8')));
    maps.set(mapFile, map);
    const entry = map.findEntry(callFrame.lineNumber, callFrame.columnNumber);
    if (!('originalSource' in entry)) continue;
    const url = entry.originalSource.replace(/^.*node_modules\//, '');
    Object.assign(callFrame, { url, lineNumber: entry.originalLine, columnNumber: entry.originalColumn });
  }
  writeFileSync(file, JSON.stringify(profile));

  const busy = profile.nodes.filter(({ callFrame }) => callFrame.functionName !== '(idle)');
  const samples = busy.reduce((sum, { hitCount }) => sum + hitCount, 0);
  function costliest(heading: string, nameOf: (frame) => string): string {
    const hits = new Map<string, number>();
    for (const { callFrame, hitCount } of busy)
      hits.set(nameOf(callFrame), (hits.get(nameOf(callFrame)) ?? 0) + hitCount);
    const rows = [...hits].sort((a, b) => b[1] - a[1]).slice(0, SHOWN);
    return table(
      ['Own time', heading],
      rows.map(([name, count]) => [`${((count * 100) / samples).toFixed(1)}%`, name]),
    );
  }
  return [
    costliest('File', ({ url }) => url || '(native code and garbage collection)'),
    costliest('Function', ({ url, lineNumber, functionName }) =>
      url ? `${url}:${lineNumber + 1} ${functionName}` : functionName || '(native code)',
    ),
    `The profile is in ${file}.`,
  ];
}
