import { isScratchFile } from './generated-paths.ts';
import { git, type Where } from './git.ts';
import { formatPathInput, type StatusEntry } from './status.ts';

export const MEGABYTE = 2 ** 20;

/** The largest new file that enters the repository without LFS. GitHub rejects a push with a larger one. */
const MAX_NEW_FILE_BYTES = 100 * MEGABYTE;
/** The same for a file that is named like a log, a dump or a temporary file. */
const MAX_SCRATCH_FILE_BYTES = 10 * MEGABYTE;

/** A preview reads no file above the first limit, and no more than the second in total. */
export const MAX_PREVIEW_FILE_BYTES = 2 * MEGABYTE;
const MAX_PREVIEW_TOTAL_BYTES = 16 * MEGABYTE;

export interface SizedFile {
  path: string;
  sizeBytes: number;
}

const formatMegabytes = (bytes: number) => `${Math.ceil(bytes / MEGABYTE)} MB`;
export const formatSizedFile = ({ path, sizeBytes }: SizedFile) => `${path} (${formatMegabytes(sizeBytes)})`;

/** The untracked files above their size limit that LFS does not track. */
export async function selectOversizedFiles(staged: Where, entries: StatusEntry[]): Promise<StatusEntry[]> {
  const large = entries.filter(
    ({ kind, path, sizeBytes }) =>
      kind === 'untracked' && sizeBytes > (isScratchFile(path) ? MAX_SCRATCH_FILE_BYTES : MAX_NEW_FILE_BYTES),
  );
  if (!large.length) return large;
  const filters = (await git(staged, ['check-attr', '--stdin', 'filter'], formatPathInput(large))).split('\n');
  return large.filter((_, index) => !filters[index]?.endsWith(': filter: lfs'));
}

/** The files that exceed the limits of a preview, which admits the smallest files first. */
export function selectUnpreviewableFiles(entries: StatusEntry[]): StatusEntry[] {
  let totalBytes = 0;
  return entries
    .toSorted((a, b) => a.sizeBytes - b.sizeBytes)
    .filter(({ sizeBytes }) => {
      totalBytes += sizeBytes;
      return sizeBytes > MAX_PREVIEW_FILE_BYTES || totalBytes > MAX_PREVIEW_TOTAL_BYTES;
    });
}
