import { describeClassicSending } from './classic-sending-contract.ts';

for (const version of ['4.9.7', '4.8.0', '5.5.0'] as const) describeClassicSending(version);
