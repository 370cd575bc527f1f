import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { withHome } from '../config/files.ts';
import type { Vendor } from '../config/vendors.ts';
import { isCredentialPath } from '../guard/credentials.ts';
import type { AgentAccess } from '../guard/sandbox/access.ts';
import { resolveHomePath } from '../guard/sandbox/home.ts';
import { getRealPath, listChildren, tryLstat } from '../guard/sandbox/mounts.ts';
import { listProgramPaths } from '../guard/sandbox/toolchains.ts';
import { findProgram } from '../host/environment.ts';
import { isWithin, privateFolder } from '../host/paths.ts';
import { worktreePath } from '../team/worktree.ts';
import { PROJECT_COPY } from '../team/worktree-records.ts';
import type { OutsideSeat } from './outside.ts';

const SCRIPT = /\.([cm]?[jt]s|py|rb|sh)$/;
const PACKAGE_MANIFESTS = ['package.json', 'pyproject.toml'];

/** The cloud logins that `env` selects for the vendor's models. */
export const selectCloudLogins = ({ cloudLogins = [] }: Vendor, env: NodeJS.ProcessEnv) =>
  cloudLogins.filter(({ enabledBy }) => enabledBy.some((name) => env[name] && !/^(0|false)$/i.test(env[name])));

function findPackageDirectory(directory: string): string | undefined {
  if (isWithin(directory, homedir())) return undefined;
  const isPackage = PACKAGE_MANIFESTS.some((name) => existsSync(join(directory, name)));
  return isPackage ? directory : findPackageDirectory(dirname(directory));
}

/** The files that a command line names. A script also needs its package, or else the files beside it. */
function listInstallationPaths([program = '', ...args]: string[], root: string): string[] {
  return [findProgram(program) ?? program, ...args].filter(isAbsolute).flatMap((path) => {
    const realPath = getRealPath(path);
    if (!realPath || !SCRIPT.test(realPath) || isWithin(root, realPath)) return listProgramPaths(path);
    return [...listProgramPaths(path), findPackageDirectory(dirname(realPath)) ?? dirname(realPath)];
  });
}

/** Where a user's own agent probably keeps its login: in the directories named after it or its command. */
function guessLoginPaths({ member, settings }: OutsideSeat): string[] {
  return [member.agent, basename(settings.command ?? member.agent)]
    .flatMap((name) => [`.${name}`, `.config/${name}`, `.local/share/${name}`])
    .map(resolveHomePath)
    .filter((path) => !isCredentialPath(path));
}

function listLoginPaths(seat: OutsideSeat, env: NodeJS.ProcessEnv): string[] {
  const { vendor, settings } = seat;
  const sources = [vendor, ...selectCloudLogins(vendor, env)];
  // Sessions and unpacked programs must outlast a member's private layer, so a missing directory is created.
  const directories = (vendor.homeDirectories ?? []).map(resolveHomePath);
  for (const directory of directories) if (!tryLstat(directory)) privateFolder(directory);
  return [
    ...(vendor.homeDirectories ? directories : guessLoginPaths(seat)),
    ...sources.flatMap(({ homePaths = [] }) => homePaths.map(resolveHomePath)),
    ...sources.flatMap(({ pathVariables = [] }) => pathVariables.flatMap((name) => env[name] || [])),
    ...(settings.paths ?? []).map(withHome),
  ].filter((path) => isAbsolute(path) && !isWithin(path, homedir()));
}

/** What the agent CLI that `argv` starts needs in its sandbox. `sharedDirectory` has the adapters that ropeteam fetched. */
export function getAgentAccess(
  seat: OutsideSeat,
  argv: string[],
  env: NodeJS.ProcessEnv,
  sharedDirectory: string,
): AgentAccess {
  const writable = listLoginPaths(seat, env);
  // Dotfile managers link configuration files to a repository elsewhere in the home directory.
  const symlinks = writable.flatMap(listChildren).filter((path) => tryLstat(path)?.isSymbolicLink());
  const projectCopy = worktreePath(seat.store, PROJECT_COPY);
  const installation = [...listInstallationPaths(argv, seat.team.root), ...symlinks];
  return {
    installation: [sharedDirectory, ...installation.filter((path) => !isWithin(seat.store.home, path))],
    writable,
    trees: argv.some((word) => word.includes(projectCopy)) ? [projectCopy] : [],
  };
}
