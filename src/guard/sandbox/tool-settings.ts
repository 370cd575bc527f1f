import { join } from 'node:path';
import { readText } from '../../config/files.ts';
import { withoutLogin } from '../../git/addresses.ts';
import { variable } from '../../host/environment.ts';
import { hasCode } from '../../host/refusal.ts';
import { words } from '../credentials.ts';
import { resolveHomePath } from './home.ts';
import { type Mount, resolveSymlinks } from './mounts.ts';

/** Settings that choose a registry, a mirror or a tool's version, relative to the home directory. */
const SETTINGS_FILES = words(`
  .npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .bunfig.toml .pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml .condarc
  .config/pypoetry/config.toml .cargo/config .cargo/config.toml .config/go/env .gemrc .m2/settings.xml .m2/toolchains.xml
  .gradle/gradle.properties .config/mise/config.toml .asdfrc .tool-versions .nvmrc .node-version .python-version .ruby-version`);

const SETTINGS_VARIABLES = words('npm_config_userconfig NPM_CONFIG_USERCONFIG PIP_CONFIG_FILE UV_CONFIG_FILE GOENV');

const CREDENTIAL_LINE = /^[^<]*(auth|token|passw|passphrase|secret|credential|key\b|\bpwd\b)[^\s=:]*["']?\s*[=: ]/i;
/** Maven's credentials, and tables of environment variables in TOML. */
const CREDENTIAL_SECTION =
  /<!--[\s\S]*?-->|<(servers|proxies|properties)>[\s\S]*?<\/\1>|^\[env\][\s\S]*?(?=^\[|(?![\s\S]))/gm;

/** Users keep credentials under keys of their own in these files, so only the lines that match `PLAIN_PROPERTY` are copied. */
const PROPERTIES_FILE = /(npmrc|\/pnpm\/rc|\.properties)$/;
const PLAIN_PROPERTY =
  /^\s*((org\.gradle\.|systemProp\.|node-|save-|install-|[\w-]*hoist)[^=]*|no-?proxy|loglevel|tag|before|omit|include|ca(\[\])?)\s*=|^[^=]+=\s*["']?(true|false|\d{1,6}|(https?:\/|~|\$\{HOME\})?\/.*)["']?\s*$/;

/** `text` of the file at `path`, without credentials and comments, which often hold retired ones. */
export function stripCredentials(text: string, path = ''): string {
  const isCredential = (line: string) =>
    CREDENTIAL_LINE.test(line.replace(/https?:\/\/\S+/g, '')) ||
    (PROPERTIES_FILE.test(path) && !!line.trim() && !PLAIN_PROPERTY.test(line));
  return withoutLogin(text.replace(CREDENTIAL_SECTION, ''))
    .split('\n')
    .filter((line) => !/^\s*[#;]/.test(line) && !isCredential(line))
    .join('\n');
}

async function mountSettingsFile(path: string): Promise<Mount[]> {
  const resolved = resolveSymlinks(path);
  const original = await readText(path).catch((error) =>
    hasCode(error, 'EACCES') ? undefined : Promise.reject(error),
  );
  if (!resolved || original === undefined) return [];
  const text = stripCredentials(original, path);
  return [...resolved.symlinks, { kind: 'file', path: resolved.realPath, text, hasCredentials: text !== original }];
}

/** Copies of the package managers' settings without their credentials, so that the user's registries are still used. */
export async function listSettingsMounts(): Promise<Mount[]> {
  const paths = [
    ...SETTINGS_FILES.map(resolveHomePath),
    ...SETTINGS_VARIABLES.flatMap((name) => variable(name) ?? []).map((path) => join('/', path)),
  ];
  return (await Promise.all(paths.map(mountSettingsFile))).flat();
}
