import { describeClassicAccess } from './classic-access.ts';
import { describeClassicReading } from './classic-reading.ts';

for (const version of ['4.8.0', '4.9.7', '5.5.0'] as const) {
  describeClassicReading(version);
  describeClassicAccess(version);
}
