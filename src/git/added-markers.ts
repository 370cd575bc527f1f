import { PLACEHOLDER_PATTERN } from '../host/environment.ts';
import { addsPlaceholder } from '../host/placeholders.ts';
import { git, type Where } from './git.ts';
import { unquotePath } from './quoted-paths.ts';

/** The `conflict-marker-size` attribute changes the length. Such a marker is recognised by its label, a commit id. */
const LABELLED_MARKER = '(<+|>+) [0-9a-f]{40}([0-9a-f]{24})?(:|.?$)';
const ADDED_MARKER = new RegExp(`^\\+((<{7}|>{7})( |\\r?$)|(?=<<|>>)${LABELLED_MARKER})`, 'm');

export interface AddedMarkers {
  /** Paths with new conflict markers. */
  marked: string[];
  /** Paths with new masking placeholders. */
  masked: string[];
}

/** Lists the files in which `to` has conflict markers or masking placeholders that `from` has not. */
export async function findAddedMarkers(where: Where, from: string, to: string): Promise<AddedMarkers> {
  const pattern = `^(<{7}|>{7})( |$)|^${LABELLED_MARKER}|${PLACEHOLDER_PATTERN}`;
  const args = ['-c', 'core.quotePath=true', 'diff-tree', '-r', '-p', '-U0', `-G${pattern}`, from, to];
  const patches = (await git(where, args)).split(/^diff --git /m);
  const getPath = (patch: string) => `${unquotePath(/^\+\+\+ (.*?)\t?$/m.exec(patch)?.[1] ?? 'b/?')}`.slice(2);
  return {
    marked: patches.filter((patch) => ADDED_MARKER.test(patch)).map(getPath),
    // A placeholder that the repository already had may move to another file.
    masked: addsPlaceholder(patches.join('')) ? patches.filter(addsPlaceholder).map(getPath) : [],
  };
}
