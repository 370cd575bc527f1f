import { basename, join } from 'node:path';
import type { Options } from '../config/options.ts';
import type { Project } from '../config/project.ts';
import { parseRule } from '../config/rules.ts';
import { type Change, fileAt, treeOf } from '../git/commits.ts';
import type { Where } from '../git/git.ts';
import { type CheckScripts, findCheckScripts, hasChangedScripts, MAKEFILES, openSourceTree } from './check-scripts.ts';
import { SETTINGS_FILES } from './decide-path.ts';
import { matchesPath } from './rules.ts';
import { hookScripts } from './scripts.ts';

/** Package managers' and Cargo's settings files, and the keys in them that choose which program a command runs. */
const LAUNCH_SETTINGS_FILE =
  /(^|\/)(\.npmrc|\.yarnrc(\.yml)?|pnpm-workspace\.yaml|bunfig\.toml|\.cargo\/config(\.toml)?)$/;
const LAUNCH_SETTING =
  /^[\s"'-]*[\w.-]*?(shell|scripts|node.?options|if.?present|workspaces?|filter|prefix|config|yarn.?path|plugins|pnpmfile|preload|runner|rustc(.\w+)*|bail)["']?(\s|[=:]|$)/i;

const selectLaunchSettings = (text = '') =>
  text
    .split(/\r?\n/)
    .filter((line) => LAUNCH_SETTING.test(line.replace('\ufeff', '')))
    .join('\n');

export interface GateChange {
  where: Where;
  root: string;
  from: string;
  to: string;
  changes: Change[];
  options: Options;
  project: Project;
  /** How the paths of the user's git hooks begin. */
  gitHooks: string;
}

/** The last result of `findCheckScripts`. It also holds for a next tree that changes none of the files that it read. */
let lastWalk: { key: string; scripts: CheckScripts } | undefined;

async function loadCheckScripts({ where, from, to, changes, options: { check = '' } }: GateChange) {
  const [fromKey, toKey = ''] = await Promise.all([from, to].map(async (id) => `${await treeOf(where, id)} ${check}`));
  const scripts =
    lastWalk && lastWalk.key === fromKey
      ? lastWalk.scripts
      : await findCheckScripts(check, openSourceTree(where, from));
  const isStale = changes.some(({ path }) => scripts.files.has(path) || basename(path) === 'package.json');
  lastWalk = isStale ? undefined : { key: toKey, scripts };
  return scripts;
}

/** Whether an `Edit(path)` allow rule names this very file, which lets members change it unasked. */
export function isEditApproved({ allow = [] }: Options, root: string, path: string): boolean {
  return allow
    .map(parseRule)
    .some(
      ({ tool, specifier }) =>
        tool === 'edit' &&
        specifier &&
        !specifier.includes('*') &&
        matchesPath(specifier, root, false, join(root, path)),
    );
}

/** The changed files that make up the team's own gates, less those that an `Edit(path)` rule names. */
export async function changedGateFiles(change: GateChange): Promise<string[]> {
  const { where, root, from, to, changes, options, project, gitHooks } = change;
  const { files, manifests } = await loadCheckScripts(change);
  const hookFiles = hookScripts([project, ...project.roles].flatMap((each) => each.hooks ?? []));

  async function isGateFile({ path, status }: Change): Promise<boolean> {
    if (SETTINGS_FILES.test(path) || path.startsWith(gitHooks)) return true;
    // A check whose script does not exist yet is waiting for the team to write it.
    if (status !== 'A' && (files.has(path) || hookFiles.includes(path))) return true;
    // Make prefers the other names to `Makefile`, and package scripts find programs in node_modules/.bin first.
    if (files.has(path) && MAKEFILES.slice(0, -1).includes(basename(path))) return true;
    if (manifests.size && /(^|\/)node_modules\/\.bin\//.test(path)) return true;
    const patterns = manifests.get(path);
    if (!patterns && !(options.check && LAUNCH_SETTINGS_FILE.test(path))) return false;
    const [before, after] = await Promise.all([from, to].map((commit) => fileAt(where, commit, path)));
    return patterns
      ? hasChangedScripts(patterns, before, after)
      : selectLaunchSettings(before) !== selectLaunchSettings(after);
  }

  const isGate = await Promise.all(changes.map(isGateFile));
  return changes.flatMap(({ path }, index) => (isGate[index] && !isEditApproved(options, root, path) ? [path] : []));
}
