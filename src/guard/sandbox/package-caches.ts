import { existsSync } from 'node:fs';
import { copyFile, mkdir, readdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { digest } from '../../host/text.ts';
import { words } from '../credentials.ts';
import { resolveHomePath } from './home.ts';
import { getCanonicalPath, type Mount, type MountTable, mountPaths } from './mounts.ts';

/** Package managers' caches that in the sandbox are ropeteam's own, kept for each repository. */
const CACHE_VARIABLES = words(`
  npm_config_cache pnpm_config_store_dir YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER BUN_INSTALL_CACHE_DIR DENO_DIR
  PIP_CACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR GOCACHE GOMODCACHE`);

const GRADLE_MANIFESTS = words('build.gradle build.gradle.kts settings.gradle settings.gradle.kts');

/** The user's caches that a build both reads and adds to, each with the manifests of the projects that use it. */
const MIRRORED_CACHES = Object.entries({
  '.cargo/registry/cache': ['Cargo.toml'],
  '.cargo/registry/index': ['Cargo.toml'],
  '.cargo/git/db': ['Cargo.toml'],
  '.m2/repository': ['pom.xml'],
  '.m2/wrapper': ['pom.xml'],
  '.gradle/caches/modules-2': GRADLE_MANIFESTS,
  '.gradle/wrapper': GRADLE_MANIFESTS,
});

/** Files that package managers never rewrite. */
const IMMUTABLE_FILE = /\.(crate|jar|pom|aar|module|zip|sha1|pack|idx)$/;

/** Where the sandbox shows the original of a mirrored cache. */
const getOriginalPath = (cacheDirectory: string) => join('/tmp/.ropeteam-caches', digest(cacheDirectory).slice(0, 8));

/** Fills `destination` with symlinks to the cache's archives and copies of its metadata. This needs no overlay mount. */
export async function mirrorCache(cacheDirectory: string, destination: string, subdirectory = ''): Promise<void> {
  const entries = await readdir(join(cacheDirectory, subdirectory), { withFileTypes: true });
  await Promise.all(
    entries.map(async (entry) => {
      const path = join(subdirectory, entry.name);
      if (entry.isDirectory()) {
        await mkdir(join(destination, path));
        await mirrorCache(cacheDirectory, destination, path);
      } else if (IMMUTABLE_FILE.test(path))
        await symlink(join(getOriginalPath(cacheDirectory), path), join(destination, path));
      else if (entry.isFile() && entry.name !== 'FETCH_HEAD')
        await copyFile(join(cacheDirectory, path), join(destination, path));
    }),
  );
}

/** The user's caches: mirrored into the private layer where the project at `root` uses them, and read-only otherwise. */
export function listCacheMounts(root: string): Mount[] {
  const caches = MIRRORED_CACHES.flatMap(([directory, manifests]): Mount[] => {
    const isMirrored = process.platform === 'linux' && manifests.some((name) => existsSync(join(root, name)));
    const originals = mountPaths('read', [resolveHomePath(directory)]);
    if (!isMirrored) return originals;
    const path = getCanonicalPath(resolveHomePath(directory));
    if (!originals.length) return [{ kind: 'private', path, isCache: true }];
    return [
      ...originals,
      { kind: 'private', path, isCache: true, cacheSource: path },
      { kind: 'read', path: getOriginalPath(path), source: path },
    ];
  });
  return [...caches, ...mountPaths('read', [getGoDownloadDirectory()])];
}

const getGoDownloadDirectory = () => resolveHomePath('go/pkg/mod/cache/download');

/** Points the package managers at `cacheDirectory`. Go takes the user's module cache as its first proxy. */
export function getCacheVariables(
  cacheDirectory: string,
  env: NodeJS.ProcessEnv,
  mounts: MountTable,
): NodeJS.ProcessEnv {
  const downloads = getGoDownloadDirectory();
  const settings = mounts.get(getCanonicalPath(resolveHomePath('.config/go/env')));
  const configured = settings?.kind === 'file' && /^GOPROXY=(.+)/m.exec(settings.text)?.[1];
  const proxies = env.GOPROXY || configured || 'https://proxy.golang.org,direct';
  return {
    ...Object.fromEntries(CACHE_VARIABLES.map((name) => [name, join(cacheDirectory, name.toLowerCase())])),
    ...(existsSync(downloads) && { GOPROXY: `${pathToFileURL(downloads)},${proxies}` }),
  };
}
