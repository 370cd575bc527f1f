import { existsSync, readdirSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { isWithin } from '../../host/paths.ts';
import { words } from '../credentials.ts';
import type { ProjectPaths } from './access.ts';
import { isSystemDirectory, listHomeDirectories, resolveHomePath } from './home.ts';
import { getCanonicalPath, getRealPath, listChildren, type Mount, mountPaths, tryAccess } from './mounts.ts';

/** Installations, and downloads that tests only read, relative to the home directory. None has credentials. */
const TOOLCHAIN_DIRECTORIES = words(`
  .nvm .fnm .nodenv .volta/bin .volta/tools .bun/bin .bun/install/global .deno/bin .config/yarn/global .proto/tools
  .pyenv .rye/py .rye/self .virtualenvs .conda/envs .pixi/envs .local/pipx/venvs .local/pipx/shared
  .rustup .cargo/bin .goenv .gvm go/bin .sdkman/candidates .jenv .jdks .gradle/jdks .rbenv .rubies .rvm .gem/ruby
  .asdf .ghcup .opam .juliaup .julia/juliaup .nuget/packages .pub-cache/hosted .mix/archives .nix-profile .linuxbrew
  .local/share/mise .local/state/mise/trusted-configs .local/share/fnm .local/share/pnpm/global .local/share/pnpm/.tools
  .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/pypoetry .local/share/virtualenvs
  .local/share/hatch/env .local/share/pdm/venvs .local/share/gem/ruby .cache/pypoetry/virtualenvs .cache/node/corepack
  .cache/ms-playwright .cache/Cypress .cache/puppeteer Library/Caches/ms-playwright Library/Java Library/Python`);

/** Variables that name an installation or a certificate bundle. */
const TOOLCHAIN_VARIABLES = words(`
  NVM_DIR FNM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX UV_PYTHON_INSTALL_DIR
  RUSTUP_HOME GOROOT JAVA_HOME M2_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME ANDROID_SDK_ROOT DOTNET_ROOT RBENV_ROOT GEM_HOME
  ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR PLAYWRIGHT_BROWSERS_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH PIP_FIND_LINKS
  SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO`);

/** Variables that list directories of libraries. One in the checkout is not mounted: commands use the worktree's. */
const IMPORT_PATH_VARIABLES = words('NODE_PATH PYTHONPATH PERL5LIB RUBYLIB');

/** A directory that has one of these is an installation throughout: a virtualenv, conda, a JDK, Go, Maven, Flutter. */
const INSTALLATION_MARKERS = words('pyvenv.cfg conda-meta lib/modules pkg/tool bin/m2.conf bin/internal');
const PREFIX_DIRECTORIES = words('bin sbin lib lib32 lib64 libexec include share');

const isHomeDirectory = (path: string) => listHomeDirectories().map(getCanonicalPath).includes(path);

/** The paths that the programs in `binDirectory` need. A prefix such as `~/.local` also holds other data. */
function listInstallationPaths(binDirectory: string): string[] {
  const modules = /^.*?\/node_modules(?=\/|$)/.exec(binDirectory)?.[0];
  if (modules) return [modules];
  const prefix = dirname(binDirectory);
  if (basename(binDirectory) === 'shims') return [binDirectory, prefix];
  const isProject = existsSync(join(prefix, '.git'));
  if (!/^(s?bin|condabin)$/.test(basename(binDirectory)) || isHomeDirectory(prefix)) return [binDirectory];
  if (INSTALLATION_MARKERS.some((marker) => existsSync(join(prefix, marker)))) return [prefix];
  const isShared = isHomeDirectory(dirname(prefix)) && basename(prefix) === '.local';
  const names = isProject ? ['libexec'] : PREFIX_DIRECTORIES.filter((name) => !isShared || name !== 'share');
  return [binDirectory, ...names.map((name) => join(prefix, name))];
}

/** The paths that the program at `path` needs, which may be a symlink into its installation. */
export function listProgramPaths(path: string): string[] {
  const realPath = getRealPath(path);
  if (!realPath) return [];
  const directory = dirname(realPath);
  const isInstalled = /\/node_modules\/|\/s?bin\/[^/]+$/.test(realPath);
  const isApplicationDirectory = /\/\.local\/(share|opt|lib)\/[^/]+\//.test(realPath);
  // A virtualenv's interpreter is a symlink to the base installation, and needs both.
  const virtualenv = dirname(dirname(path));
  const environment = existsSync(join(virtualenv, 'pyvenv.cfg')) ? [virtualenv] : [];
  return [
    path,
    ...environment,
    ...(isInstalled ? listInstallationPaths(directory) : isApplicationDirectory ? [directory] : []),
  ];
}

function listSymlinkedProgramPaths(binDirectory: string): string[] {
  if (/^(\/usr)?\/s?bin$/.test(binDirectory)) return [];
  const entries = tryAccess(() => readdirSync(binDirectory, { withFileTypes: true })) ?? [];
  return entries
    .filter((entry) => entry.isSymbolicLink())
    .flatMap(({ name }) => listProgramPaths(join(binDirectory, name)));
}

/** Mounts `paths` read-only, except those that would expose a home directory or the checkout at `root`. */
export function mountInstallations(paths: string[], root: string): Mount[] {
  const protectedPaths = [root, ...listHomeDirectories(), ...['.config', '.local/share'].map(resolveHomePath)].map(
    getCanonicalPath,
  );
  return mountPaths('read', [...new Set(paths)]).filter(
    ({ kind, path }) =>
      kind === 'symlink' || (!isSystemDirectory(path) && !protectedPaths.some((other) => isWithin(path, other))),
  );
}

/**
 * The toolchains of the user whose environment is `env`. Symlinks in `writableDirectory` are not followed, since a
 * command may have made them, except to a Python interpreter.
 */
export function listToolchainMounts(
  env: NodeJS.ProcessEnv,
  { root, virtualenvs, programs }: ProjectPaths,
  writableDirectory: string,
): Mount[] {
  const splitPaths = (name: string) => env[name]?.split(delimiter).filter(isAbsolute) ?? [];
  const isTrusted = (path: string) => !isWithin(writableDirectory, path);
  const binDirectories = [...new Set([...splitPaths('PATH'), ...virtualenvs.map((path) => join(path, 'bin'))])];
  const interpreters = binDirectories
    .map((directory) => join(directory, 'python'))
    .filter((path) => /\/bin\/(python|pypy)[\d.]*t?$/.test(getRealPath(path) ?? ''));
  const paths = [
    ...TOOLCHAIN_DIRECTORIES.map(resolveHomePath),
    // `pip install --user` installs here, whether or not `~/.local/bin` is on PATH.
    ...listChildren(resolveHomePath('.local/lib')).filter((path) => /^python[\d.]+t?$/.test(basename(path))),
    ...TOOLCHAIN_VARIABLES.flatMap(splitPaths).filter(isTrusted),
    ...IMPORT_PATH_VARIABLES.flatMap(splitPaths).filter((path) => isTrusted(path) && !isWithin(root, path)),
    ...[...interpreters, ...programs.filter(isTrusted)].flatMap(listProgramPaths),
    ...binDirectories.filter(isTrusted).flatMap((directory) => {
      const realPath = getRealPath(directory);
      return realPath ? [directory, ...listInstallationPaths(realPath), ...listSymlinkedProgramPaths(realPath)] : [];
    }),
    '/run/current-system',
  ];
  return mountInstallations(paths, root);
}
