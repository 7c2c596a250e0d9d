// Does what an IDE does with a breakpoint in a TypeScript file: finds its place through the scripts' source maps.
// It holds each stop, and prints the script's URL and the value of `payload` there.
// Run: node --experimental-websocket --import tsx debugger-client.ts INSPECTOR_URL FILE LINE HOLD_MS
import { SourceMap } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

const [address, file, line, holdMs] = process.argv.slice(2);
const socket = new (Reflect.get(globalThis, 'WebSocket'))(address);
const answers = new Map();
const urls = new Map();
let bound: Promise<unknown> = Promise.resolve();

function call(method: string, params = {}): Promise<Record<string, { value?: unknown } & string>> {
  const id = answers.size + 1;
  socket.send(JSON.stringify({ id, method, params }));
  return new Promise((resolve) => answers.set(id, resolve));
}

async function bind({ scriptId, url, sourceMapURL = '', endLine }) {
  if (!sourceMapURL.startsWith('data:') || !URL.canParse(url)) return;
  const payload = JSON.parse(Buffer.from(sourceMapURL.split(',')[1], 'base64').toString());
  const source = payload.sources.find((source) => new URL(source, url).href === pathToFileURL(file).href);
  if (!source) return;
  const map = new SourceMap(payload);
  for (let lineNumber = 0; lineNumber <= endLine; lineNumber++) {
    const { originalSource, originalLine } = Object(map.findEntry(lineNumber, Number.MAX_SAFE_INTEGER));
    if (originalSource !== source || originalLine !== Number(line) - 1) continue;
    urls.set(scriptId, url);
    return call('Debugger.setBreakpoint', { location: { scriptId, lineNumber } });
  }
}

async function stop({ hitBreakpoints = [], reason, callFrames: [{ callFrameId, location }] }) {
  await bound;
  if (hitBreakpoints.length > 0 && reason === 'other') {
    const { result } = await call('Debugger.evaluateOnCallFrame', { callFrameId, expression: 'payload.id' });
    console.log(`Stopped in ${urls.get(location.scriptId)} at ${result.value}`);
    await sleep(Number(holdMs));
  }
  await call('Debugger.resume');
}

socket.onmessage = ({ data }) => {
  const { id, result, method, params } = JSON.parse(data);
  answers.get(id)?.(result);
  if (method === 'Debugger.scriptParsed') bound = Promise.all([bound, bind(params)]);
  if (method === 'Debugger.paused') void stop(params);
  if (method === 'NodeRuntime.waitingForDisconnect') process.exit();
};
socket.onopen = async () => {
  await call('Debugger.enable');
  await call('NodeRuntime.notifyWhenWaitingForDisconnect', { enabled: true });
  await bound;
  await call('Runtime.runIfWaitingForDebugger');
  console.log('Attached');
};
