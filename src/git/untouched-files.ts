import { createHash } from 'node:crypto';
import { createReadStream, type PathLike, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ifExists } from '../host/refusal.ts';
import { tryGit, type Where } from './git.ts';
import { unquotePath } from './quoted-paths.ts';
import type { Repository, Tree } from './repository.ts';
import { formatPathInput, type StatusEntry, statFile } from './status.ts';
import { withTemporaryDirectory } from './temporary-directory.ts';

/**
 * Git reports a file as modified if cleaning it does not give the blob in the index. For a blob that was committed
 * before its `eol`, `text`, `filter` or `working-tree-encoding` attribute, that holds although nobody changed the file.
 */

const SHA1_LENGTH = 40;
/** Without one of these, a checkout has the bytes of its blob, or is cleaned back to them. */
const CONVERSION_ATTRIBUTE = /\s(text(?!=auto)|crlf|eol=crlf|filter=(?!lfs\b)|ident|working-tree-encoding)/;

/** Returns a predicate that is false for a path of `tree` if no attribute file above it names a conversion. */
export function createConversionTest(repository: Repository, tree: Tree): (path: string) => boolean {
  const byDirectory = new Map<string, boolean>();
  return function mayBeConverted(path: string): boolean {
    if (path === '.') return CONVERSION_ATTRIBUTE.test(repository.attributes);
    const directory = dirname(path);
    const attributesPath = join(tree.path, directory, '.gitattributes');
    const readRules = () =>
      statFile(attributesPath)?.isFile() ? readFileSync(attributesPath, 'utf8').replace(/^#.*/gm, '') : '';
    const result = byDirectory.get(directory) ?? (CONVERSION_ATTRIBUTE.test(readRules()) || mayBeConverted(directory));
    byDirectory.set(directory, result);
    return result;
  };
}

/** The blob id of the file's bytes with no conversion, in the hash algorithm of `sampleId`. */
async function hashRawFile(path: PathLike, sampleId = ''): Promise<string | undefined> {
  const info = statFile(path);
  if (!info?.isFile()) return undefined;
  const hash = createHash(sampleId.length > SHA1_LENGTH ? 'sha256' : 'sha1').update(`blob ${info.size}\0`);
  await ifExists(createReadStream(path).forEach((chunk) => void hash.update(chunk)));
  return hash.digest('hex');
}

/**
 * Returns the entries whose bytes equal their blob in the index. Those for which `comparesCheckout` is true also count
 * if their bytes equal a new checkout of that blob.
 */
export async function findUntouchedFiles(
  staged: Where,
  entries: StatusEntry[],
  comparesCheckout: (entry: StatusEntry) => boolean,
): Promise<Set<StatusEntry>> {
  const untouched = new Set<StatusEntry>();
  const undecided = new Map<StatusEntry, string>();
  for (const entry of entries) {
    const rawBlob = entry.indexBlob && (await hashRawFile(entry.absolutePath, entry.indexBlob));
    if (!rawBlob) continue;
    if (rawBlob === entry.indexBlob) untouched.add(entry);
    else if (comparesCheckout(entry)) undecided.set(entry, rawBlob);
  }
  if (!undecided.size) return untouched;
  return withTemporaryDirectory(async (directory) => {
    // LFS always cleans a file to the pointer that it came from. A file that cannot be checked out counts as modified.
    const withoutLfs = { ...staged, env: { ...staged.env, GIT_LFS_SKIP_SMUDGE: '1' } };
    const input = formatPathInput([...undecided.keys()]);
    await tryGit(withoutLfs, ['checkout-index', `--prefix=${directory}/`, '--stdin'], input);
    for (const [entry, rawBlob] of undecided) {
      const copy = Buffer.concat([Buffer.from(`${directory}/`), unquotePath(entry.quotedPath)]);
      if ((await hashRawFile(copy, rawBlob)) === rawBlob) untouched.add(entry);
    }
    return untouched;
  });
}
