import { readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { withHome } from '../../config/files.ts';
import { type ConfigEntry, formatConfigWithoutCredentials, hasCredential } from '../../git/config-credentials.ts';
import { findHook } from '../../git/hooks.ts';
import type { InspectedCheckout } from '../../git/nested-repositories.ts';
import { isWithin } from '../../host/paths.ts';
import { resolveHomePath } from './home.ts';
import {
  getCanonicalPath,
  getRealPath,
  listChildren,
  type Mount,
  mountPaths,
  resolveSymlinks,
  tryAccess,
  tryLstat,
} from './mounts.ts';

/** What git needs of a git directory. The rest, such as `FETCH_HEAD` and the reflogs, may hold URLs with tokens. */
const SHARED_ENTRY = /^(HEAD|refs|packed-refs|reftable|shallow|info|hooks|commondir|gitdir)$/;
const INDEX_ENTRY = /^(index|sharedindex\..*|(MERGE|CHERRY_PICK|REVERT|ORIG)_HEAD)$/;

/** Signing keys are hidden, so a test that commits to a repository of its own would fail. */
const SIGNING_KEY = /^(commit|tag)\.gpgsign$/;

function mountConfig(path: string, entries: ConfigEntry[]): Mount {
  const text = formatConfigWithoutCredentials(entries.filter(({ key }) => !SIGNING_KEY.test(key)));
  return { kind: 'file', path: getCanonicalPath(path), text, hasCredentials: entries.some(hasCredential) };
}

const selectScope = (config: ConfigEntry[], name: string) => config.filter(({ scope }) => scope === name);

/** The user's identity, ignore and attribute settings and hooks, without credentials. */
export function listGitSettingsMounts(config: ConfigEntry[], env: NodeJS.ProcessEnv): Mount[] {
  const getPath = (name: string) => config.findLast(({ key }) => key === name)?.value;
  const files = [
    getPath('core.excludesfile') ?? resolveHomePath('.config/git/ignore'),
    getPath('core.attributesfile') ?? resolveHomePath('.config/git/attributes'),
  ].map(withHome);
  const globalFile = resolve(env.GIT_CONFIG_GLOBAL || resolveHomePath('.gitconfig'));
  const system = selectScope(config, 'system');
  return [
    ...mountPaths('read', files.filter(isUserFile)),
    ...(system.some(hasCredential) ? [mountConfig(system[0]?.origin.replace(/^file:/, '') ?? '', system)] : []),
    ...(resolveSymlinks(globalFile)?.symlinks ?? []),
    mountConfig(globalFile, selectScope(config, 'global')),
  ].filter(({ path }) => !path.startsWith('/dev/'));
}

const isUserFile = (path: string) => path.startsWith('/') && !!tryLstat(getCanonicalPath(path))?.isFile();

/** `objectDirectory` and its alternates, at any depth. */
function listObjectDirectories(objectDirectory: string, found = new Set<string>()): string[] {
  const realPath = getRealPath(objectDirectory);
  if (!realPath || found.has(realPath)) return [];
  found.add(realPath);
  const alternates = (tryAccess(() => readFileSync(join(realPath, 'info/alternates'), 'utf8')) ?? '')
    .split('\n')
    .filter((line) => line && !line.startsWith('#'));
  return [objectDirectory, ...alternates.flatMap((line) => listObjectDirectories(resolve(realPath, line), found))];
}

/** The repository's objects, or `filteredDirectory` in their place. */
export function listObjectMounts({ commonDir }: InspectedCheckout, filteredDirectory?: string): Mount[] {
  const path = join(commonDir, 'objects');
  return filteredDirectory
    ? [{ kind: 'read', path, source: filteredDirectory }]
    : mountPaths('read', listObjectDirectories(path));
}

/** The checkout's git directories without objects and credentials. Only a command that runs in it needs its index. */
export function listGitDirectoryMounts(checkout: InspectedCheckout, includeIndex: boolean): Mount[] {
  const { gitDir, commonDir, config } = checkout;
  const isNeeded = (name: string) => SHARED_ENTRY.test(name) || (includeIndex && INDEX_ENTRY.test(name));
  const directories = [...new Set([commonDir, ...(includeIndex ? [gitDir] : [])])];
  const paths = directories.flatMap(listChildren).filter((path) => isNeeded(basename(path)));
  const worktreeConfig = selectScope(config, 'worktree');
  return [
    ...mountPaths('empty', [commonDir]),
    ...mountPaths('read', paths),
    mountConfig(join(commonDir, 'config'), selectScope(config, 'local')),
    ...(includeIndex && worktreeConfig.length ? [mountConfig(join(gitDir, 'config.worktree'), worktreeConfig)] : []),
  ];
}

/** A team worktree's own git directory. `git worktree add` has copied the checkout's `config.worktree` into it. */
export function listWorktreeMounts({ config }: InspectedCheckout, worktreeGitDir: string): Mount[] {
  const entries = selectScope(config, 'worktree');
  const copied = entries.filter(({ key }) => !/^core\.(worktree|bare)$/.test(key));
  return [
    ...mountPaths('read', [worktreeGitDir]),
    ...(entries.some(hasCredential) ? [mountConfig(join(worktreeGitDir, 'config.worktree'), copied)] : []),
  ];
}

/** The user's hook scripts, which may be symlinks into the checkout and may source their siblings. */
export function listHookPaths({ path: root, commonDir, config }: InspectedCheckout): string[] {
  const hooksPath = config.findLast(({ key }) => key === 'core.hookspath')?.value;
  const repository = { gitDir: commonDir, hooksPath: hooksPath && withHome(hooksPath) };
  return ['pre-commit', 'prepare-commit-msg', 'commit-msg', 'post-checkout'].flatMap((name) => {
    const hook = findHook(repository, root, name);
    if (!hook) return [];
    const target = dirname(getCanonicalPath(hook));
    // Husky keeps stubs in `_`, and the scripts beside that.
    const directory = dirname(hook).replace(/\/_$/, '');
    return [directory, hook, ...(isWithin(root, target) ? [target] : [])];
  });
}
