import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { readText } from '../config/files.ts';
import { packageScripts } from '../config/usual-check.ts';
import { git } from './git.ts';
import { findCompletedSetup, type Provisions, untracked } from './provisions.ts';
import { isVirtualenv } from './python.ts';
import type { Tree } from './repository.ts';
import { patternsOf } from './snapshots.ts';
import { filledSubmodules } from './submodules.ts';

/** The check's worktree keeps installed dependencies between checks, and nothing that was built from the sources. */

const DEPENDENCY_PATH =
  /(^|\/)(node_modules|vendor|\.bundle|\.yarn(\/.*)?|\.pnp\.\w+(\.\w+)?|\.husky\/_|[^/]+\.egg-info)\/?$|^target\/$/;
/** These commands install dependencies, and copy or compile none of the project's sources. */
const INSTALL_COMMAND = new RegExp(
  `^(${[
    /cd \S.*/,
    /(npm (ci|i|install)|(pnpm|bun) (i|install)|yarn( install)?)( -\S+)*/,
    /(uv sync|poetry install|bundle install|composer install|go mod download|cargo fetch)( -\S+)*/,
    /(python[\d.]* -m|uv) venv( \S+)*/,
    /\S*(python[\d.]* -m |uv )?pip3? install( -[re] \S+| -\S+| \w[\w=<>.-]*)*/,
  ]
    .map(({ source }) => source)
    .join('|')})$`,
);
const LIFECYCLE_SCRIPTS = ['preinstall', 'install', 'postinstall', 'prepublish', 'prepare'];
const NO_BUILD_SCRIPT =
  /^(npx )?(is-ci \|\| )?(husky|lefthook|simple-git-hooks|only-allow \w+)( install)?( \|\| true)?$/;

/** Ignore patterns for the dependencies that setup has installed. */
const getDependenciesPath = (tree: Tree) => join(tree.gitDir, 'ropeteam-dependencies');
/** Exists if the last setup left nothing but dependencies. */
const getNoOutputPath = (tree: Tree) => join(tree.gitDir, 'ropeteam-no-output');

const listProvidedPaths = ({ included, modules, virtualenvs }: Provisions) => [...included, ...modules, ...virtualenvs];

/** Call it after each setup in the check's worktree, before anything else has run there. */
export async function recordSetupOutput(provisions: Provisions, tree: Tree): Promise<void> {
  const provided = listProvidedPaths(provisions);
  const paths = (await untracked(tree, '--directory')).filter((path) => !provided.includes(path.replace(/\/$/, '')));
  const dependencies = paths.filter((path) => DEPENDENCY_PATH.test(path) || isVirtualenv(join(tree.path, path)));
  await writeFile(getDependenciesPath(tree), patternsOf(dependencies));
  await (dependencies.length === paths.length
    ? writeFile(getNoOutputPath(tree), '')
    : rm(getNoOutputPath(tree), { force: true }));
}

/** Removes what setup and earlier checks built, which could let a broken tree pass. Cargo's directory stays: it tracks its sources. */
export async function removeBuildOutput(tree: Tree, provisions?: Provisions): Promise<void> {
  const innerTargets = (provisions?.innerLockfiles ?? [])
    .filter((path) => basename(path) === 'Cargo.lock')
    .map((path) => join(dirname(path), 'target'));
  const kept =
    patternsOf(provisions ? [...listProvidedPaths(provisions), ...innerTargets] : []) +
    ((await readText(getDependenciesPath(tree))) ?? '');
  const patterns = [...kept.split('\n'), 'node_modules', existsSync(join(tree.path, 'Cargo.toml')) && '/target'];
  await git(tree, ['clean', '-ffdxq', ...patterns.flatMap((pattern) => (pattern ? ['-e', pattern] : []))]);
  for (const submodule of filledSubmodules(tree)) await removeBuildOutput(submodule);
}

async function listBuildingLifecycleScripts(tree: Tree): Promise<string[]> {
  const scripts = packageScripts(await readText(join(tree.path, 'package.json')));
  return LIFECYCLE_SCRIPTS.filter((name) => scripts[name] && !NO_BUILD_SCRIPT.test(scripts[name]));
}

/** The command that builds again, from the present sources, what the last setup built. Undefined if it built nothing. */
export async function findRebuildCommand(tree: Tree): Promise<string | undefined> {
  const command = await findCompletedSetup(tree);
  if (!command) return undefined;
  const onlyInstalls =
    existsSync(getNoOutputPath(tree)) &&
    command.split(/&&|;|\n/).every((step) => INSTALL_COMMAND.test(step.replace(/^[\s(]+|[\s)]+$/g, ''))) &&
    !(await listBuildingLifecycleScripts(tree)).length;
  // Unlike `npm ci`, this runs the lifecycle scripts without first deleting node_modules.
  return onlyInstalls ? undefined : command.replace(/\bnpm ci\b/g, 'npm install --no-save --no-audit --no-fund');
}

/** A copy of the user's node_modules comes without the output of the `prepare` script that their install ran. */
export async function needsPrepareScript(tree: Tree): Promise<boolean> {
  return !(await findCompletedSetup(tree)) && (await listBuildingLifecycleScripts(tree)).includes('prepare');
}
