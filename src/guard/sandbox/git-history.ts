import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { deflateSync } from 'node:zlib';
import picomatch from 'picomatch';
import { readText } from '../../config/files.ts';
import { escapeGlob, splitGlob } from '../../config/path-patterns.ts';
import { git } from '../../git/git.ts';
import type { Checkout } from '../../git/repository.ts';
import { childEnvironment } from '../../host/environment.ts';
import { isWithin, privateFolder } from '../../host/paths.ts';
import { runCommand } from '../../host/processes.ts';
import { Refusal } from '../../host/refusal.ts';
import { type Serial, serial } from '../../host/serial.ts';
import { digest, oneLine } from '../../host/text.ts';

/**
 * Git shows any blob that it can read. So where history has a version of a denied file, the sandbox gets a copy of the
 * object store in which a placeholder stands for that blob. The copy is updated incrementally, and outlasts the team.
 */

const PLACEHOLDER = 'A deny rule hides the contents of this file.\n';
/** The empty blob's ids. It is shared by unrelated files, and tells nothing. */
const EMPTY_BLOB = /^(e69de29bb2d1d6434b8b29ae775ad8c2e48c5391|473a0f4c3be8a93681a267e3b1e9a7dc)/;

/** Arguments: the git directory, a file of object ids to leave out, the object directory to fill, more revisions. */
const COPY_OBJECTS = `set -o pipefail; export GIT_DIR=$1
git rev-list --objects --missing=allow-any --ignore-missing "\${@:4}" --stdin |
  awk 'NR == FNR { denied[$1]; next } !($1 in denied)' "$2" - |
  git pack-objects -q --stdout --delta-base-offset | GIT_OBJECT_DIRECTORY=$3 git index-pack --stdin`;

interface HistoryState {
  /** The commits and tags whose history has been searched. */
  tips: string[];
  deniedBlobs: string[];
}

const updateQueues = new Map<string, Serial>();

/** The pathspecs that cover `glob` in the checkout at `root`. They may cover more. */
function toPathspecs(glob: string, root: string): string[] {
  const { base, rest } = splitGlob(glob);
  if (isWithin(root, base)) {
    const pattern = join(escapeGlob(relative(root, base)), rest);
    return base === root && !rest ? ['**'] : [pattern, `${pattern}/**`];
  }
  const name = rest.split('/').at(-1);
  return name && isWithin(base, root) ? [`**/${name}`, `**/${name}/**`] : [];
}

/** The ids of the blobs that were ever at a path which `isDenied`, in `revisions` and in the index. */
async function findDeniedBlobs(
  checkout: Checkout,
  revisions: string,
  pathspecs: string[],
  isDenied: (path: string) => boolean,
): Promise<string[]> {
  const paths = ['--', ...pathspecs.map((pattern) => `:(glob,icase)${pattern}`)];
  const format = ['--format=', '--raw', '-z', '--no-abbrev', '--no-renames', '--no-show-signature', '--root'];
  const range = ['--diff-merges=separate', '--full-history', '--no-follow', '--ignore-missing', '--reflog', '--stdin'];
  const [log, index] = await Promise.all([
    git(checkout, ['log', ...format, ...range, ...paths], revisions),
    git(checkout, ['ls-files', '--stage', '-z', ...paths]),
  ]);
  return [...log.matchAll(/:\d+ 100\d+ \w+ (\w+) \w\0([^\0]+)/g), ...index.matchAll(/100\d+ (\w+) \d\t([^\0]+)/g)]
    .filter(([, id = '', path = '']) => !EMPTY_BLOB.test(id) && isDenied(join(checkout.path, path)))
    .map(([, id = '']) => id);
}

async function writeAtomically(path: string, content: string | Buffer): Promise<void> {
  const temporaryPath = `${path}.${randomUUID()}`;
  await writeFile(temporaryPath, content);
  await rename(temporaryPath, path);
}

async function copyObjects(checkout: Checkout, directory: string, revisions: string, deniedBlobs: string[]) {
  const objectDirectory = join(directory, 'objects');
  privateFolder(join(objectDirectory, 'pack'));
  const placeholder = deflateSync(`blob ${PLACEHOLDER.length}\0${PLACEHOLDER}`);
  for (const id of deniedBlobs) {
    const path = join(privateFolder(join(objectDirectory, id.slice(0, 2))), id.slice(2));
    if (!existsSync(path)) await writeAtomically(path, placeholder);
  }
  const listFile = join(directory, 'denied');
  await writeAtomically(listFile, `${deniedBlobs.join('\n')}\n`);
  const argv = ['bash', '--norc', '-c', COPY_OBJECTS, 'copy', checkout.gitDir, listFile, objectDirectory];
  const options = { cwd: directory, env: childEnvironment(), input: revisions, most: 1000 };
  const { code, stderr } = await runCommand([...argv, '--indexed-objects'], options);
  if (code !== 0)
    throw new Refusal(`Cannot hide denied files from the history of ${checkout.path}: ${oneLine(stderr, 300)}`);
}

/** The object directory to mount in place of the checkout's, or undefined if no blob of its history matches `globs`. */
export async function filterHistory(checkout: Checkout, globs: string[], cacheDirectory: string) {
  const pathspecs = globs.flatMap((glob) => toPathspecs(glob, checkout.path));
  if (!pathspecs.length) return undefined;
  const directory = join(cacheDirectory, digest([checkout.commonDir, ...globs].join('\0')).slice(0, 16));
  const enqueue = updateQueues.get(directory) ?? serial();
  updateQueues.set(directory, enqueue);

  return enqueue(async () => {
    const stateFile = join(privateFolder(directory), 'state.json');
    const state: HistoryState = JSON.parse((await readText(stateFile)) ?? '{"tips":[],"deniedBlobs":[]}');
    const listing = ['rev-list', '--all', '--no-walk', '--objects', '--filter=tree:0', '--no-object-names'];
    const tips = (await git(checkout, listing)).split('\n').filter(Boolean);
    const knownTips = new Set(state.tips);
    let { deniedBlobs } = state;
    if (!state.tips.length || tips.some((tip) => !knownTips.has(tip))) {
      const formatRevisions = (excluded: string[]) =>
        [...tips, ...excluded.map((tip) => `^${tip}`)].map((line) => `${line}\n`).join('');
      const patterns = globs.flatMap((glob) => [glob, `${glob}/**`]);
      const isDenied = picomatch(patterns, { dot: true, nocase: true, noextglob: true });
      const found = await findDeniedBlobs(checkout, formatRevisions(state.tips), pathspecs, isDenied);
      deniedBlobs = [...new Set([...deniedBlobs, ...found])];
      const copiedTips = state.deniedBlobs.length ? state.tips : [];
      if (deniedBlobs.length) await copyObjects(checkout, directory, formatRevisions(copiedTips), deniedBlobs);
      await writeAtomically(stateFile, JSON.stringify({ tips, deniedBlobs }));
    }
    return deniedBlobs.length ? join(directory, 'objects') : undefined;
  });
}
