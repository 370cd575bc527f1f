import { randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { hasCode } from '../host/refusal.ts';
import { decodePath, encodePath } from './byte-paths.ts';
import { duplicateFile, type FileSwap, listParents, readFingerprint, type SwapPlan, statPath } from './file-swap.ts';

/**
 * A rename cannot cross mounts. A file on another mount than the git directory is therefore prepared and backed up in a
 * temporary directory on its own mount, which the merge's directory links to.
 */

const DIRECTORY_PREFIX = '.ropeteam-';
const LINK_PREFIX = 'mount-';

function isSameMount(first: string, second: string): boolean {
  // Bind mounts share a device number. Linux compares the mounts of a rename before it looks up the missing source.
  const missingName = randomUUID();
  try {
    renameSync(encodePath(first, missingName), encodePath(second, missingName));
  } catch (error) {
    if (hasCode(error, 'EXDEV')) return false;
  }
  return statSync(encodePath(first)).dev === statSync(encodePath(second)).dev;
}

/** The outermost directory of the working tree on the mount of `path`, unless `plan.directory` is on that mount. */
function findOtherMount({ root, directory }: SwapPlan, path: string): string | undefined {
  const parents = ['', ...listParents(path).filter((parent) => statPath(root, parent)?.isDirectory())];
  const innermost = join(root, parents.at(-1) ?? '');
  if (isSameMount(directory, innermost)) return undefined;
  return parents.map((parent) => join(root, parent)).find((parent) => isSameMount(parent, innermost));
}

function createMountDirectory(directory: string, mountPath: string, linkName: string): void {
  const target = join(mountPath, `${DIRECTORY_PREFIX}${basename(directory)}`);
  // The link comes first, so that `removeMountDirectories` finds the directory after a kill.
  symlinkSync(encodePath(target), join(directory, linkName));
  mkdirSync(encodePath(target));
  writeFileSync(encodePath(target, '.gitignore'), '*\n');
}

/** Copies each prepared file to the mount of its destination, if that is another. Returns the updated `plan.files`. */
export function distributeFiles(plan: SwapPlan): FileSwap[] {
  const { directory, files } = plan;
  const mountsByParent = new Map<string, string | undefined>();
  const linksByMount = new Map<string, string>();
  return files.map((file) => {
    const { path, after } = file;
    if (!mountsByParent.has(dirname(path))) mountsByParent.set(dirname(path), findOtherMount(plan, path));
    const mountPath = mountsByParent.get(dirname(path));
    if (!mountPath) return file;
    const mountLink = linksByMount.get(mountPath) ?? `${LINK_PREFIX}${linksByMount.size}`;
    if (!linksByMount.has(mountPath)) createMountDirectory(directory, mountPath, mountLink);
    linksByMount.set(mountPath, mountLink);
    if (!after) return { ...file, mountLink };
    const outputDirectory = join(directory, mountLink, 'new');
    mkdirSync(encodePath(outputDirectory, dirname(path)), { recursive: true });
    duplicateFile(encodePath(directory, 'new', path), encodePath(outputDirectory, path));
    return { ...file, mountLink, after: readFingerprint(outputDirectory, path) };
  });
}

/** Removes the temporary directories that the merge directories in `stateRoot` link to. */
export function removeMountDirectories(stateRoot: string): void {
  for (const id of existsSync(stateRoot) ? readdirSync(stateRoot) : []) {
    const directory = join(stateRoot, id);
    for (const name of statPath(stateRoot, id)?.isDirectory() ? readdirSync(directory) : []) {
      if (!name.startsWith(LINK_PREFIX)) continue;
      const target = decodePath(readlinkSync(join(directory, name), 'buffer'));
      if (basename(target) === `${DIRECTORY_PREFIX}${id}`) rmSync(encodePath(target), { recursive: true, force: true });
    }
  }
}
