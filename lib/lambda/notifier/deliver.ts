import type { Platform } from '../../aws/platform.ts';
import type { Channel } from '../../topology/monitoring-settings.ts';
import { CHANNEL_REQUESTS, type ChannelRequest, type Post } from './channel-request.ts';

/** `problem` is made only of our words and of codes, since a service's own text may repeat the URL. */
export interface Undelivered {
  problem: string;
  /** Another try at once would only add to a rate limit. */
  limited?: boolean;
}

const TIMEOUT_MS = 8_000;
const RETRY_MS = 2_000;
/** DingTalk's two, and WeCom's. */
const RATE_LIMIT_CODES = [130101, 410100, 45009];

/** Tries twice, the second time with the secrets read afresh. Undefined means that the channel has the post. */
export async function deliver(platform: Platform, channel: Channel, post: Post): Promise<Undelivered | undefined> {
  const undelivered = await attempt(platform, channel, post, false);
  if (!undelivered || undelivered.limited) return undelivered;
  await platform.clock.sleep(RETRY_MS);
  return attempt(platform, channel, post, true);
}

async function attempt(
  platform: Platform,
  channel: Channel,
  post: Post,
  fresh: boolean,
): Promise<Undelivered | undefined> {
  const { type, urlSecret, signingSecret } = channel;
  const read = async (id: string): Promise<string> => (await platform.readSecret(id, { fresh })).trim();
  const secrets = await Promise.all([read(urlSecret), signingSecret && read(signingSecret)]).catch(
    (error: Error) => error,
  );
  if (secrets instanceof Error) return { problem: `Its secret could not be read: ${secrets.message}` };
  const [address, signingKey] = secrets;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || (url.protocol !== 'https:' && url.hostname !== '127.0.0.1')) {
    return { problem: `The secret ${urlSecret} must hold an https URL, and nothing else.` };
  }
  const request = CHANNEL_REQUESTS[type](post, { url, signingKey, now: platform.clock.now() });
  return send(type, request).catch((error) => ({ problem: `No answer: ${error.cause?.code ?? error.name}.` }));
}

async function send(type: Channel['type'], { url, body, headers }: ChannelRequest): Promise<Undelivered | undefined> {
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json; charset=utf-8', ...headers },
    body,
    // Followed, a redirect would turn the post into a GET that succeeds.
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const answer = await response.text();
  if (!response.ok || (type === 'slack' && answer.trim() !== 'ok')) {
    const code = type === 'slack' && /^[a-z_]{1,40}$/.test(answer) ? ` ${answer}` : '';
    return { problem: `It answered HTTP ${response.status}${code}.`, limited: response.status === 429 };
  }
  if (type !== 'dingtalk' && type !== 'wecom') return undefined;
  // Both report a failure inside an HTTP 200.
  const code = Number(/"errcode"\s*:\s*"?(-?\d+)/.exec(answer)?.[1]);
  if (code === 0) return undefined;
  const problem = Number.isNaN(code) ? 'Its answer has no errcode.' : `It answered errcode ${code}.`;
  return { problem, limited: RATE_LIMIT_CODES.includes(code) };
}
