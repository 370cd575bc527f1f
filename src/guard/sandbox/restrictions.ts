import { readFileSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { withoutLogin } from '../../git/addresses.ts';
import { isWithin } from '../../host/paths.ts';
import { once } from '../../host/serial.ts';
import { credentialPaths } from '../credentials.ts';
import type { CommandAccess, ProjectPaths } from './access.ts';
import type { Layout } from './filesystem.ts';
import { findMatchingPaths, selectOutermostPaths } from './hidden-files.ts';
import { isSystemDirectory } from './home.ts';
import { listHostSockets } from './host-sockets.ts';
import { createIgnoredFileFinder } from './ignored-files.ts';
import {
  createMountTable,
  findMount,
  getCanonicalPath,
  getRealPath,
  isBelowAny,
  isHostPath,
  listChildren,
  listRealPaths,
  type Mount,
  type MountTable,
  mountPaths,
  tryAccess,
  tryLstat,
} from './mounts.ts';

/** Credential files that an installation, or a directory of the user's own scripts, may have at its top. */
const CREDENTIAL_FILE =
  /\/(\.env(rc|\..+)?|[^/]+\.(env|key)|\.(npmrc|netrc|condarc)|pip\.conf|id_(rsa|ecdsa|ed25519)|[^/]*(secret|credential|token|password)s?(\.(txt|json|ya?ml|toml))?)$/i;
/** In a shared checkout, these say what agents may do. */
const SETTINGS_ENTRIES = ['.claude', '.ropeteam', '.mcp.json'];

/** What one command sees of the filesystem. */
export interface FilesystemPlan {
  cwd: string;
  mounts: MountTable;
  /** Real paths within `mounts` that cannot be read, and that cannot be written. */
  hidden: string[];
  readOnly: string[];
  /** The ignored files among `hidden`, which `--allow-read` would show. */
  ignored: string[];
  /** Paths that no option shows. */
  denied: string[];
}

function listInstallationCredentials(directory: string): string[] {
  const isDataFile = (stats?: Stats) => !!stats?.isFile() && !(stats.mode & 0o111);
  const gitConfig = join(directory, '.git/config');
  const gitConfigText = tryAccess(() => readFileSync(gitConfig, 'utf8')) ?? '';
  return [
    join(directory, 'etc/npmrc'),
    ...listChildren(directory).filter((path) => CREDENTIAL_FILE.test(path) && isDataFile(tryLstat(path))),
    ...(withoutLogin(gitConfigText) === gitConfigText ? [] : [gitConfig]),
  ];
}

const listBindPaths = (mounts: Mount[]) =>
  mounts.flatMap(({ kind, path }) => (kind === 'read' || kind === 'write' ? [path] : []));

/** Commands cannot run without the system directories, so a rule on `/` stands for all others. */
const expandRoot = (path: string) =>
  path === '/' ? listChildren(path).filter((child) => !isSystemDirectory(getCanonicalPath(child))) : [path];

const flattenLayout = ({ base, toolchains, userFiles, support, required }: Layout, denied: string[] = []) => [
  ...base,
  ...[...toolchains, ...userFiles, ...support].filter(({ path }) => !isBelowAny(denied, path)),
  ...required,
];

/** Returns the function that applies the deny rules, the credential list and the ignore rules to a command's layout. */
export function createRestrictionPlanner(project: ProjectPaths) {
  const { stateDirectory, root, checkouts, isShared } = project;
  const gitDirectories = checkouts.map(({ commonDir }) => commonDir);
  const findIgnoredPaths = createIgnoredFileFinder(isShared ? checkouts : [], project.startedAt);
  const getCredentialPaths = once(() => credentialPaths().map(getCanonicalPath));
  const toolchainSearches = new Map<string, Promise<{ credentials: string[]; denied: string[] }>>();

  /** Toolchains are large and do not change, so they are searched once. */
  function searchToolchains(directories: string[], globs: string[]) {
    const key = JSON.stringify([directories, globs]);
    const listDirectories = (base: string) => (base === '/' ? [] : directories.filter((path) => isWithin(base, path)));
    const search =
      toolchainSearches.get(key) ??
      findMatchingPaths(globs, { root, trees: [], listDirectories }).then((denied) => ({
        denied,
        credentials: listRealPaths(directories.flatMap(listInstallationCredentials)),
      }));
    toolchainSearches.set(key, search);
    return search;
  }

  async function findUnreadablePaths(cwd: string, access: CommandAccess, layout: Layout, mounts: MountTable) {
    const userPaths = listBindPaths(layout.userFiles);
    // A pattern that may match anywhere is not looked for in the system directories: that walk would never end.
    const listDirectories = (base: string) => [
      ...(base !== '/' && isHostPath(mounts, getCanonicalPath(base)) ? [base] : []),
      ...userPaths.filter((path) => isWithin(base, path)),
    ];
    const [everywhere, elsewhere, toolchains] = await Promise.all([
      findMatchingPaths(access.denyRead, { root, trees: [cwd, ...(access.agent?.trees ?? [])], listDirectories }),
      findMatchingPaths(access.denyReadElsewhere, { root, trees: [], listDirectories }),
      searchToolchains(listBindPaths(layout.toolchains), [...access.denyRead, ...access.denyReadElsewhere]),
    ]);
    const external = [...elsewhere, ...toolchains.denied].filter((path) => !isBelowAny([cwd, ...gitDirectories], path));
    const denied = listRealPaths([...new Set([...everywhere, ...external])].flatMap(expandRoot));
    return { denied, credentials: [...getCredentialPaths(), ...toolchains.credentials] };
  }

  async function findReadOnlyPaths(cwd: string, access: CommandAccess, mounts: MountTable): Promise<string[]> {
    const denied = await findMatchingPaths(access.denyWrite, { root, trees: [cwd], listDirectories: () => [] });
    const settings = isShared ? SETTINGS_ENTRIES.map((name) => join(root, name)) : [];
    return selectOutermostPaths([
      ...listRealPaths([...settings, ...denied.map((path) => (isWithin(path, root) ? cwd : path))]).filter(
        (path) => findMount(mounts, path)?.kind === 'write',
      ),
      ...(isShared ? checkouts.map(({ path }) => join(path, '.git')) : []),
    ]);
  }

  return async function planRestrictions(cwd: string, access: CommandAccess, layout: Layout): Promise<FilesystemPlan> {
    const { granted } = layout;
    const unrestricted = createMountTable(flattenLayout(layout));
    const [{ denied, credentials }, readOnly, ignoredPaths] = await Promise.all([
      findUnreadablePaths(cwd, access, layout, unrestricted),
      findReadOnlyPaths(cwd, access, unrestricted),
      findIgnoredPaths(),
    ]);

    // A denied directory above the worktree or git's files is emptied instead of masked, so that those remain.
    const keptPaths = [...layout.base, ...layout.required].map(({ path }) => path);
    const ancestors = denied.filter(
      (directory) => !isWithin(cwd, directory) && keptPaths.some((path) => isWithin(directory, path)),
    );
    const external = selectOutermostPaths(denied.filter((path) => !isWithin(cwd, path)));
    const mounts = external.length
      ? createMountTable([...mountPaths('empty', ancestors), ...flattenLayout(layout, external)])
      : unrestricted;

    // Only a path that names a credential, or a file in it, grants it. An agent has all of its own directories.
    const isGranted = (credential: string) =>
      granted.some((path) => isWithin(credential, path)) ||
      (!isWithin(cwd, credential) && findMount(mounts, credential)?.kind === 'write');
    const grantedInCheckout = granted.filter((path) => isWithin(root, path));
    const ignored = ignoredPaths.filter(
      (path) =>
        getRealPath(path) === path &&
        !grantedInCheckout.some((other) => isWithin(other, path) || isWithin(path, other)),
    );
    const hidden = selectOutermostPaths([
      ...listRealPaths(credentials.filter((path) => isHostPath(mounts, path) && !isGranted(path))),
      ...denied.filter((path) => isHostPath(mounts, path) && !ancestors.includes(path)),
      ...ignored,
      ...(access.agent ? [] : listHostSockets(mounts)),
    ]);
    return {
      cwd,
      mounts,
      hidden,
      readOnly: readOnly.filter((path) => !isBelowAny(hidden, path)),
      ignored,
      denied: [...denied, stateDirectory, ...gitDirectories],
    };
  };
}
