import { findProgram } from '../../host/environment.ts';
import { Refusal } from '../../host/refusal.ts';
import { once } from '../../host/serial.ts';
import type { Confinement } from './confinement.ts';
import { isReachableInSandbox } from './host-sockets.ts';
import {
  findMount,
  findParentMount,
  getRealPath,
  listIntermediatePaths,
  type Mount,
  type MountTable,
  tryLstat,
} from './mounts.ts';
import { prepareLayer } from './private-layer.ts';

/** Bubblewrap accepts 9000 arguments, and a mount takes three. */
const MAX_RESTRICTED_PATH_COUNT = 2500;

/** The second stage starts inside the sandbox, where PATH may name directories that a command can write. */
const findBubblewrap = once(() => getRealPath(findProgram('bwrap') ?? '/usr/bin/bwrap') ?? 'bwrap');

function formatMount(mount: Mount, mounts: MountTable, backingPath: string): string[] {
  const { path } = mount;
  const isInLayer = findParentMount(mounts, path)?.kind === 'private';
  switch (mount.kind) {
    case 'read':
      return ['--ro-bind-try', mount.source ?? path, path];
    case 'write':
      return ['--bind', mount.source ?? path, path];
    case 'empty':
      return ['--tmpfs', path];
    case 'private':
      return ['--bind', backingPath, path];
    case 'file':
      return isInLayer ? [] : ['--ro-bind', backingPath, path];
    case 'symlink':
      return isInLayer ? [] : ['--symlink', mount.target, path];
  }
}

const formatMask = (path: string) =>
  tryLstat(path)?.isDirectory() ? ['--tmpfs', path, '--remount-ro', path] : ['--ro-bind', '/dev/null', path];

/** Renaming a directory above a restricted path would take that path out of its rule. A mount point cannot be renamed. */
function formatRestrictions(mounts: MountTable, hidden: string[], readOnly: string[]): string[] {
  const ancestors = [...hidden, ...readOnly].flatMap((path) =>
    listIntermediatePaths(findParentMount(mounts, path)?.path ?? path, path),
  );
  const pinned = [...new Set(ancestors)].sort();
  const pathCount = pinned.length + hidden.length + readOnly.length;
  if (pathCount > MAX_RESTRICTED_PATH_COUNT) {
    throw new Refusal(
      `The sandbox can protect ${MAX_RESTRICTED_PATH_COUNT} separate paths, and deny rules and ignored files need ${pathCount}, such as ${hidden.at(-1) ?? readOnly.at(-1)}. Deny or ignore whole directories instead.`,
    );
  }
  return [
    ...pinned.flatMap((path) => ['--bind-try', path, path]),
    ...readOnly.flatMap((path) => ['--ro-bind-try', path, path]),
    ...hidden.flatMap(formatMask),
  ];
}

/**
 * The command line that precedes a confined command. Restrictions inside a writable directory are mounted by a second,
 * nested bubblewrap: a running command may swap those paths for symlinks, which then resolve within the first sandbox.
 */
export async function buildBubblewrapCommand(confinement: Confinement, cwd: string, flags: string[]) {
  const { mounts, readOnly } = confinement;
  const backingPaths = await prepareLayer(confinement);
  const isWritable = (path: string) => findMount(mounts, path)?.kind === 'write';
  // Bubblewrap fails on a mount point that it cannot reach.
  const hidden = confinement.hidden.filter(isReachableInSandbox);
  const start = [findBubblewrap(), '--die-with-parent', '--unshare-user'];
  const filesystem = [
    ...['--ro-bind', '/', '/', '--dev', '/dev'],
    ...[...mounts.values()].flatMap((mount) => formatMount(mount, mounts, backingPaths.get(mount.path) ?? '')),
    ...hidden.filter((path) => !isWritable(path)).flatMap(formatMask),
    ...[...mounts.values()].flatMap(({ kind, path }) => (kind === 'empty' ? ['--remount-ro', path] : [])),
  ];
  const isolation = ['--unshare-pid', '--unshare-ipc', '--proc', '/proc', '--cap-drop', 'ALL', ...flags];
  const restrictions = formatRestrictions(mounts, hidden.filter(isWritable), readOnly);
  const secondStage = restrictions.length
    ? ['--bind', '/proc', '/proc', '--', ...start, '--dev-bind', '/', '/', ...restrictions]
    : [];
  return [...start, ...filesystem, ...secondStage, ...isolation, '--chdir', cwd, '--'];
}
