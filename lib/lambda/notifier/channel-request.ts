import { createHmac } from 'node:crypto';
import type { Channel } from '../../topology/monitoring-settings.ts';
import type { Alert } from './alert.ts';

export interface Post {
  /** The same when the same alerts are sent again. */
  id: string;
  stack: string;
  text: string;
  alerts: Alert[];
}

export interface ChannelRequest {
  url: URL;
  body: string;
  headers?: Record<string, string>;
}

interface Access {
  url: URL;
  signingKey?: string;
  now: number;
}

const SLACK_ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** The chat services get plain text, in which there is no markup to inject. */
export const CHANNEL_REQUESTS: Record<Channel['type'], (post: Post, access: Access) => ChannelRequest> = {
  dingtalk({ id, text }, { url, signingKey, now }) {
    const signed = new URL(url);
    if (signingKey) {
      signed.searchParams.set('timestamp', String(now));
      signed.searchParams.set(
        'sign',
        createHmac('sha256', signingKey).update(`${now}\n${signingKey}`).digest('base64'),
      );
    }
    return { url: signed, body: JSON.stringify({ msgtype: 'text', msgUuid: id, text: { content: text } }) };
  },

  wecom: ({ text }, { url }) => ({ url, body: JSON.stringify({ msgtype: 'text', text: { content: text } }) }),

  slack({ text }, { url }) {
    const escaped = text.replace(/[&<>]/g, (character) => SLACK_ENTITIES[character] as string);
    return { url, body: JSON.stringify({ text: escaped, mrkdwn: false, unfurl_links: false, unfurl_media: false }) };
  },

  webhook(post, { url, signingKey, now }) {
    const body = JSON.stringify(post);
    if (!signingKey) return { url, body };
    const timestamp = String(Math.floor(now / 1_000));
    const signature = createHmac('sha256', signingKey).update(`${timestamp}.${body}`).digest('hex');
    return { url, body, headers: { 'splashdown-timestamp': timestamp, 'splashdown-signature': `sha256=${signature}` } };
  },
};
