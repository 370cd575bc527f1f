import type { WebClient } from '@slack/web-api';
import type { Channel } from '../../config/slack.ts';
import type { Store, TeamStore, Tx } from '../../store/store.ts';
import type { Thread } from '../../team/slack-records.ts';
import { type Post, plain } from './blocks.ts';

/** What every part of the Slack intake works with. */
export interface Desk {
  store: Store;
  web: WebClient;
  channels: Map<string, Channel>;
  /** The app's own member ID. */
  self: string;
  /** A line for whoever runs the intake. */
  say(text: string): void;
}

export const personOf = (user: string) => `slack:${user}`;

/** Returns the new message's timestamp. */
export async function post({ web }: Desk, { channel, thread }: Thread, content: Post): Promise<string> {
  const unfurling = { unfurl_links: false, unfurl_media: false };
  return (await web.chat.postMessage({ channel, thread_ts: thread, ...unfurling, ...content })).ts ?? '';
}

/** Only `user` sees it. */
export async function whisper({ web }: Desk, { channel, thread }: Thread, user: string, text: string): Promise<void> {
  await web.chat.postEphemeral({ channel, thread_ts: thread, user, ...plain(text) });
}

/** A view in which an action's transaction also does `more`, so that both happen or neither does. */
export const alongWith = (store: TeamStore, more: (tx: Tx) => Promise<void>): TeamStore => ({
  ...store,
  write: (change) =>
    store.write(async (tx) => {
      await more(tx);
      return change(tx);
    }),
});
