import { homedir, userInfo } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { variable } from '../../host/environment.ts';
import { once } from '../../host/serial.ts';
import { getCanonicalPath, type Mount, mountPaths } from './mounts.ts';

/** Directories of the home directory, each with the variable that relocates it. */
const RELOCATIONS = Object.entries({
  '.cache': 'XDG_CACHE_HOME',
  '.config': 'XDG_CONFIG_HOME',
  '.local/share': 'XDG_DATA_HOME',
  '.local/state': 'XDG_STATE_HOME',
  '.cargo': 'CARGO_HOME',
  '.gradle': 'GRADLE_USER_HOME',
  go: 'GOPATH',
});

const SYSTEM_DIRECTORY =
  /^\/(|s?bin|lib\w*|etc|dev|proc|sys|run|opt|nix|gnu|snap|var(\/lib)?|usr(\/local)?(\/(s?bin|lib\w*|share))?|System|Library|Applications|private(\/var)?)$/;

/** Whether hiding `directory` would hide the operating system's own programs. */
export const isSystemDirectory = (directory: string) => SYSTEM_DIRECTORY.test(directory);

/** $HOME, and the account's home directory, which the JVM uses instead. */
export const listHomeDirectories = once(() => {
  const directories = [homedir()];
  try {
    directories.push(userInfo().homedir);
  } catch (error) {
    // A container may run under a uid that has no account.
    if (Object(error).code !== 'ERR_SYSTEM_ERROR') throw error;
  }
  return [...new Set(directories)].filter((directory) => isAbsolute(directory) && !isSystemDirectory(directory));
});

/** The absolute path of `relativePath` in the home directory, or where a variable has relocated it. */
export function resolveHomePath(relativePath: string): string {
  for (const [directory, name] of RELOCATIONS) {
    const [location = ''] = variable(name)?.split(':') ?? [];
    if (isAbsolute(location) && `${relativePath}/`.startsWith(`${directory}/`))
      return join(location, relativePath.slice(directory.length));
  }
  return join(homedir(), relativePath);
}

/** The home directories and the tools' directories in them, all private. */
export function listHomeMounts(): Mount[] {
  const directories = RELOCATIONS.map(([directory]) => resolveHomePath(directory));
  const xdgDirectories = RELOCATIONS.flatMap(([path, name]) =>
    name.startsWith('XDG_') ? [resolveHomePath(path)] : [],
  );
  return [
    ...mountPaths('private', [...listHomeDirectories(), ...directories]),
    // Shells and agent CLIs share a layer, so the directories that both use are mounts whether or not they exist.
    ...xdgDirectories.map(
      (path): Mount => ({ kind: 'private', path: getCanonicalPath(path), isCache: path === resolveHomePath('.cache') }),
    ),
  ].filter(({ kind, path }) => kind === 'symlink' || !isSystemDirectory(path));
}
