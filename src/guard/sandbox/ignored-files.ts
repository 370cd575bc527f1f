import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { git, splitNul } from '../../git/git.ts';
import type { Checkout } from '../../git/repository.ts';
import { words } from '../credentials.ts';
import { tryLstat } from './mounts.ts';

/** With `--isolation none` commands run in the checkout, so its ignored files are sorted into build files and others. */

const BUILD_DIRECTORY = new RegExp(
  `^(${words(`
    node_modules bower_components vendor deps Pods third_party build _build dist out output target bin obj lib pkg es esm cjs
    gen generated __generated__ coverage htmlcov tmp temp logs? __pycache__ .+\\.egg-info cmake-build-.+ zig-out .*cache
    \\.(venv|tox|nox|eggs|hypothesis|yarn|pnpm-store|next|nuxt|output|svelte-kit|astro|angular|turbo|nx|vite|nyc_output)
    \\.(gradle|build|dart_tool|stack-work|deps|libs)`).join('|')})$`,
);
const BUILD_FILE =
  /\.([oad]|obj|so(\.\d+)*|dylib|dll|node|wasm|class|jar|py[cod]|tsbuildinfo|map|d\.ts|lock|log|pb\.go)$|^(\.pnp\..*|\.coverage.*|\..*cache|package-lock\.json|_version\.py|\.(python|node|ruby)-version)$/;
const SECRET_FILE =
  /(^|\.)env(rc)?(\.|$)|secret|credential|token|passw|private|\.local(\.|$)|^\.(npmrc|netrc|pypirc|dev\.vars)$|^id_|\.(pem|key|p12|pfx|jks|tfvars|tfstate)$/i;

function isBuildFile(path: string, startedAt: number): boolean {
  const name = basename(path);
  const stats = tryLstat(path);
  // A symlink exposes nothing that is not mounted anyway.
  if (!stats || stats.isSymbolicLink()) return true;
  if (stats.isDirectory()) {
    const hasMarker = ['pyvenv.cfg', 'CACHEDIR.TAG', 'conda-meta'].some((marker) => existsSync(join(path, marker)));
    if (hasMarker || BUILD_DIRECTORY.test(name)) return true;
  } else if (BUILD_FILE.test(name)) return true;
  const isExecutable = stats.isFile() && !name.includes('.') && (stats.mode & 0o111) !== 0;
  return !SECRET_FILE.test(name) && (isExecutable || stats.birthtimeMs >= startedAt);
}

async function listIgnoredPaths(checkout: Checkout, ...flags: string[]): Promise<string[]> {
  const output = await git(checkout, ['ls-files', '-z', '--others', '--ignored', '--directory', ...flags]);
  // Git also lists a directory that no pattern names, before its contents, if all of those are ignored.
  return splitNul(output)
    .filter((path, index, paths) => !(path.endsWith('/') && paths[index + 1]?.startsWith(path)))
    .map((path) => join(checkout.path, path.replace(/\/$/, '')));
}

/**
 * Returns a function that lists the ignored paths to hide: all but dependencies, build output, what `.worktreeinclude`
 * names, and what has been created since `startedAt` under a name that does not suggest a secret.
 */
export function createIgnoredFileFinder(checkouts: Checkout[], startedAt: number): () => Promise<string[]> {
  // An editor saves by creating a new file, which must not pass for build output.
  const everHidden = new Set<string>();

  async function findIn(checkout: Checkout): Promise<string[]> {
    const [ignored, included] = await Promise.all([
      listIgnoredPaths(checkout, '--exclude-standard'),
      // A command could have written one since.
      (tryLstat(join(checkout.path, '.worktreeinclude'))?.ctimeMs ?? startedAt) < startedAt
        ? listIgnoredPaths(checkout, '--exclude-from=.worktreeinclude')
        : [],
    ]);
    const includedPaths = new Set(included);
    return ignored.filter((path) => !includedPaths.has(path) && !isBuildFile(path, startedAt));
  }

  return async () => {
    for (const path of (await Promise.all(checkouts.map(findIn))).flat()) everHidden.add(path);
    return [...everHidden];
  };
}
