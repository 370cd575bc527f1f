import { join } from 'node:path';
import { readText } from '../config/files.ts';
import { keepSecret } from '../host/environment.ts';
import { findSecrets } from '../host/secret-detection.ts';
import { git, type Where } from './git.ts';

export interface ConfigEntry {
  scope: string;
  origin: string;
  key: string;
  value?: string;
}

const SECRET_KEY = /(token|pass(word|wd|phrase)?|secret|api-?key|access-?key|\.extraheader)$/i;
/** Keys whose values may embed a credential in free text, such as a shell command. */
const OPAQUE_KEY = /^(credential|alias|sendemail|imap)\.|\.(askpass|sshcommand|proxy|cookiefile)$/i;
const URL_LOGIN = /(?<=[a-z]:\/\/)([^/\s:@]*)(?::([^/\s]*))?@/gi;
const URL_QUERY = /(?<=^https?:\/\/[^?\s]+)\?\S*$/;

/** Every entry that git reads at `where`, with includes followed. */
export async function listConfigEntries(where: Where): Promise<ConfigEntry[]> {
  const output = await git(where, ['config', '--list', '--show-scope', '--show-origin', '-z']);
  return [...output.matchAll(/([^\0]*)\0([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g)].map(
    ([, scope = '', origin = '', key = '', value]) => ({ scope, origin, key, value }),
  );
}

export function formatConfigEntry(key: string, value?: string): string {
  const quote = (text: string) => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  const [, section, subsection, name] = /^([^.]*)(?:\.(.*))?\.([^.]*)$/.exec(key) ?? [];
  const header = subsection === undefined ? section : `${section} ${quote(subsection)}`;
  return `[${header}]\n${name}${value === undefined ? '' : ` = ${quote(value)}`}\n`;
}

/** An SSH user name such as `git` is no credential. */
const stripUrlCredentials = (text: string) =>
  text
    .replace(URL_LOGIN, (login, _user, password) => (password === undefined && /ssh:\/\//.test(text) ? login : ''))
    .replace(URL_QUERY, '');

const isSecretEntry = ({ key, value = '' }: Pick<ConfigEntry, 'key' | 'value'>) =>
  SECRET_KEY.test(key) ||
  (!/^(branch|submodule|remote|user)\./.test(key) && findSecrets('', stripUrlCredentials(value)).length > 0);

export const hasCredential = ({ key, value = '' }: ConfigEntry) =>
  isSecretEntry({ key, value }) || [key, value].some((text) => stripUrlCredentials(text) !== text);

/** `entries` as the text of a configuration file that has no credentials and no includes. */
export function formatConfigWithoutCredentials(entries: ConfigEntry[]): string {
  return entries
    .filter((entry) => !isSecretEntry(entry) && !OPAQUE_KEY.test(entry.key) && !/^include(if)?\./.test(entry.key))
    .map(({ key, value }) => formatConfigEntry(stripUrlCredentials(key), value && stripUrlCredentials(value)))
    .join('');
}

/** Has `mask` hide the credentials in `entries`, and in the URLs that the fetches and pulls of `gitDir` have recorded. */
export async function registerGitSecrets(entries: ConfigEntry[], gitDir?: string): Promise<void> {
  const records = await Promise.allSettled(
    gitDir ? ['FETCH_HEAD', 'logs/HEAD'].map((name) => readText(join(gitDir, name))) : [],
  );
  for (const { key, value = '' } of entries) {
    for (const text of [key, value]) if (text.includes('://')) keepSecret({ GIT_REMOTE_URL: text });
    if (SECRET_KEY.test(key))
      keepSecret({
        GIT_TOKEN: value
          .trim()
          .split(/[\s:]+/)
          .at(-1),
      });
  }
  for (const record of records) {
    const urls = record.status === 'fulfilled' ? record.value?.match(/\bhttps?:\/\/\S+/g) : undefined;
    for (const url of new Set(urls)) keepSecret({ GIT_REMOTE_URL: url });
  }
}
