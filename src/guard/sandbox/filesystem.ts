import { dirname, join } from 'node:path';
import { isWithin } from '../../host/paths.ts';
import type { Launch } from '../../host/processes.ts';
import { once } from '../../host/serial.ts';
import type { CommandAccess, ProjectPaths } from './access.ts';
import { filterHistory } from './git-history.ts';
import {
  listGitDirectoryMounts,
  listGitSettingsMounts,
  listHookPaths,
  listObjectMounts,
  listWorktreeMounts,
} from './git-mounts.ts';
import { findMatchingPaths } from './hidden-files.ts';
import { isSystemDirectory, listHomeDirectories, listHomeMounts } from './home.ts';
import { getRealPath, isBelowAny, listChildren, listRealPaths, type Mount, mountPaths, tryLstat } from './mounts.ts';
import { listCacheMounts } from './package-caches.ts';
import { listSettingsMounts } from './tool-settings.ts';
import { listToolchainMounts, mountInstallations } from './toolchains.ts';

/** Other users' home directories, also Windows's under WSL. */
const USER_DIRECTORIES = ['/home', '/root', '/Users', '/mnt/c/Users'];
/** A read-only mount does not stop a connection to a socket in it, and these hold Docker's, D-Bus's and the like. */
const SOCKET_DIRECTORIES = ['/run', '/var/run'];

/** A command's mounts before deny rules apply. Of two at one path, that of the later group wins. */
export interface Layout {
  /** The hidden and the private directories. */
  base: Mount[];
  toolchains: Mount[];
  /** The user's hooks, the paths that they allow, and an agent's login. */
  userFiles: Mount[];
  /** Package caches, settings without credentials, and aliases. */
  support: Mount[];
  /** The working directory, the scratch space and git's files. A rule on a directory above them leaves them visible. */
  required: Mount[];
  /** The real paths that the user allows, and an agent's login. */
  granted: string[];
}

/** A home directory stays private and writable, so allowing one allows each of its entries. */
function mountAllowedPaths(paths: string[], stateDirectory: string): Mount[] {
  const realPaths = listRealPaths(paths);
  const homes = listRealPaths(listHomeDirectories()).filter((home) => isBelowAny(realPaths, home));
  const entries = homes.flatMap(listChildren).filter((path) => !tryLstat(path)?.isSymbolicLink());
  return mountPaths('read', [...paths, ...entries]).filter(
    ({ path }) => path !== '/tmp' && !homes.includes(path) && !isWithin(stateDirectory, path),
  );
}

/** The main checkout of the repository, and the directories that hold the checkouts beside other projects. */
function listProjectDirectories({ root, checkouts: [top] }: ProjectPaths): string[] {
  const mainCheckout = top?.commonDir.replace(/\/\.git$/, '') ?? root;
  return [mainCheckout, dirname(mainCheckout), dirname(root)].filter((path) => !isSystemDirectory(path));
}

async function findAllowedPaths({ root, readable, isShared }: ProjectPaths, globs: string[]): Promise<string[]> {
  const listDirectories = (base: string) => (base === '/' ? [root] : [base]);
  const paths = await findMatchingPaths(globs, { root, trees: [], listDirectories });
  // In a shared checkout, a command could point a matching symlink at any hidden file.
  const isRedirected = (path: string) => isShared && isWithin(root, path) && getRealPath(path) !== path;
  return [...readable.filter((path) => getRealPath(path) !== root), ...paths].filter((path) => !isRedirected(path));
}

async function listGitMounts({ checkouts, isShared }: ProjectPaths, access: CommandAccess, historyDirectory: string) {
  const [top] = checkouts;
  const mounts = checkouts.map(async (checkout) => [
    // A worktree's submodules have git directories of their own, and take only objects from the user's.
    ...(isShared || checkout === top ? listGitDirectoryMounts(checkout, isShared) : []),
    ...listObjectMounts(checkout, await filterHistory(checkout, access.denyRead, historyDirectory)),
  ]);
  return [
    ...(await Promise.all(mounts)).flat(),
    ...(top && access.worktreeGitDir ? listWorktreeMounts(top, access.worktreeGitDir) : []),
  ];
}

/** Returns the function that lays out the filesystem for each command of a run. */
export function createLayoutBuilder(project: ProjectPaths, historyDirectory: string) {
  const { stateDirectory, root, checkouts, isShared } = project;
  const [top] = checkouts;
  const getSettingsMounts = once(listSettingsMounts);
  const getPrivateMounts = once(() => [...mountPaths('private', ['/tmp']), ...listHomeMounts()]);
  const getCacheMounts = once(() => listCacheMounts(root));
  const getHookMounts = once(() => mountInstallations(top ? listHookPaths(top) : [], root));
  const toolchainsByPath = new Map<string | undefined, Mount[]>();

  function getToolchainMounts(env: NodeJS.ProcessEnv): Mount[] {
    const writableDirectory = isShared ? root : stateDirectory;
    const mounts = toolchainsByPath.get(env.PATH) ?? listToolchainMounts(env, project, writableDirectory);
    toolchainsByPath.set(env.PATH, mounts);
    return mounts;
  }

  return async function buildLayout({ cwd, env }: Launch, access: CommandAccess, cache: string): Promise<Layout> {
    const { agent } = access;
    const [settings, gitMounts, allowed] = await Promise.all([
      getSettingsMounts(),
      listGitMounts(project, access, historyDirectory),
      findAllowedPaths(project, access.allowRead),
    ]);
    const loginPaths = listRealPaths(agent?.writable ?? []);
    const granted = [...listRealPaths(allowed), ...loginPaths];
    // What lies in a writable directory is visible already, and a command could swap it for a symlink.
    const selectStable = (mounts: Mount[]) => mounts.filter(({ path }) => !isBelowAny([cwd, ...loginPaths], path));

    const privateMounts = selectStable(getPrivateMounts());
    const exposed = [...privateMounts.flatMap(({ kind, path }) => (kind === 'private' ? [path] : [])), ...granted];
    const concealed = [
      ...[...USER_DIRECTORIES, ...listProjectDirectories(project)].filter((path) => !isBelowAny(exposed, path)),
      ...(agent ? [] : SOCKET_DIRECTORIES),
    ];
    const toolchains = selectStable([
      ...getToolchainMounts(env),
      ...mountInstallations(agent?.installation ?? [], root),
    ]);
    const userFiles = [
      ...selectStable([...getHookMounts(), ...mountAllowedPaths(allowed, stateDirectory)]),
      ...mountPaths('write', agent?.writable ?? []),
    ];
    const pointerFile = join(cwd, '.git');
    const required = [
      ...mountPaths('read', [cwd, ...(agent?.trees ?? [])]),
      ...mountPaths('write', [...(access.isWritable ? [cwd] : []), access.scratch, cache]),
      ...mountPaths('read', !isShared && tryLstat(pointerFile)?.isFile() ? [pointerFile] : []),
      ...gitMounts,
    ];
    const occupied = [...toolchains, ...userFiles, ...required];
    const aliases = access.aliases
      .map((name): Mount => ({ kind: 'symlink', path: join(root, name), target: join(cwd, name) }))
      .filter((alias) => !occupied.some(({ path }) => isWithin(alias.path, path)));
    const support = selectStable([
      ...getCacheMounts(),
      ...settings,
      ...listGitSettingsMounts(top?.config ?? [], env),
      ...aliases,
    ]).filter(({ path }) => !granted.includes(path));
    const base = [...mountPaths('empty', [...concealed, root, stateDirectory]), ...privateMounts];
    return { base, toolchains, userFiles, support, required, granted };
  };
}
