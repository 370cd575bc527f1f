import type { Outcome } from '../route.ts';

const RETRY_MS = 1000;
/** The server speaks every five seconds. A phone that changes networks gets no word that its connection is gone. */
const SILENCE_MS = 12_000;

export type Link = 'connecting' | 'live' | 'lost' | 'locked';

export class Refused extends Error {
  /** What a folder asks for, if that is the cause. */
  readonly untrusted?: string[];

  constructor({ error, untrusted }: { error: string; untrusted?: string[] }) {
    super(error);
    this.untrusted = untrusted;
  }
}

/** Moves the token out of the address, and so out of screenshots and copied links. It lasts as long as the tab. */
export function takeToken(): void {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!token) return;
  sessionStorage.setItem('token', token);
  history.replaceState(null, '', '#/');
}

const open = (path: string, init?: RequestInit) =>
  fetch(`/api${path}`, { ...init, headers: { authorization: `Bearer ${sessionStorage.getItem('token')}` } });

export async function textAt(path: string, init?: RequestInit): Promise<string> {
  const response = await open(path, init);
  if (!response.ok) throw new Refused(await response.json());
  return response.text();
}

export async function post(path: string, body: object): Promise<Outcome> {
  return JSON.parse(await textAt(path, { method: 'POST', body: JSON.stringify(body) }));
}

export const act = (team: string, action: string, input: object = {}) =>
  post(`/teams/${team}/actions/${action}`, input);

/** Called whenever anything may have changed, and after every reconnection. */
export const listeners = new Set<() => void>();

async function listen(show: (link: Link) => void): Promise<Link> {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let timer = watch();
  const { status, ok, body } = await open('/changes', { signal: silence.signal });
  if (!ok || !body) return status === 401 ? 'locked' : 'lost';
  for (const reader = body.getReader(); !(await reader.read()).done; timer = watch()) {
    clearTimeout(timer);
    show('live');
    for (const listener of listeners) listener();
  }
  return 'lost';
}

/** Follows the server for as long as the page is open. EventSource cannot send a token. */
export async function follow(show: (link: Link) => void): Promise<never> {
  for (;;) {
    show(await listen(show).catch((): Link => 'lost'));
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}
