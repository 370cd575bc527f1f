import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { isWithin, privateFolder } from '../../host/paths.ts';
import { shellQuote } from '../../host/text.ts';
import { type Cell, proxyVariables } from './confinement.ts';
import { findParentMount, getCanonicalPath, type Mount, type MountTable } from './mounts.ts';
import { createDirectoryOnce } from './private-layer.ts';

/** Seatbelt cannot mount, so the private home is another directory, with symlinks to what is visible in the real one. */
async function populateHome(mounts: MountTable, directory: string): Promise<void> {
  const home = getCanonicalPath(homedir());
  for (const mount of mounts.values()) {
    if (mount.kind === 'private' || !isWithin(home, mount.path)) continue;
    if (findParentMount(mounts, mount.path)?.kind !== 'private') continue;
    const path = join(directory, relative(home, mount.path));
    await mkdir(dirname(path), { recursive: true });
    await (mount.kind === 'file' ? writeFile(path, mount.text, { mode: 0o600 }) : symlink(mount.path, path));
  }
}

/** Nothing can stand in for a path, so one whose replacement hides something is denied. */
function getAccess(mount: Mount): 'deny' | 'read' | 'write' {
  if (mount.kind === 'empty' || mount.kind === 'private') return 'deny';
  if (mount.kind === 'file') return mount.hasCredentials ? 'deny' : 'read';
  if (mount.kind === 'symlink') return 'read';
  return mount.source ? 'deny' : mount.kind;
}

/** Seatbelt confines each command. It shares the machine's loopback, and reaches the rest through the proxy. */
export function macosCell(proxyPort: number): Cell {
  return {
    async confine({ argv, cwd, env }, { mounts, hidden, readOnly, layerDirectory, isAgent }) {
      const { wrapCommandWithSandboxMacOS } = await import(
        '@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js'
      );
      const home = join(layerDirectory, isAgent ? 'agent-home' : 'home');
      await createDirectoryOnce(home, (directory) => populateHome(mounts, directory));
      const temporary = privateFolder(join(layerDirectory, 'tmp'));
      const selectPaths = (access: string) =>
        [...mounts.values()].flatMap((mount) => (getAccess(mount) === access ? [mount.path] : []));
      const writable = [...selectPaths('write'), home, temporary];
      const readable = selectPaths('read');
      const command = wrapCommandWithSandboxMacOS({
        command: ['env', `HOME=${home}`, `TMPDIR=${temporary}`, ...argv].map(shellQuote).join(' '),
        needsNetworkRestriction: !isAgent,
        httpProxyPort: isAgent ? undefined : proxyPort,
        allowLocalBinding: true,
        allowAllUnixSockets: isAgent,
        readConfig: {
          denyOnly: [],
          literalDenyOnly: [
            ...selectPaths('deny').filter((path) => !/^(\/private)?(\/var)?\/run$/.test(path)),
            ...hidden,
          ],
          literalAllowWithinDeny: [...writable, ...readable],
        },
        writeConfig: {
          allowOnly: ['/dev'],
          literalAllowOnly: writable,
          denyWithinAllow: [],
          literalDenyWithinAllow: [...readOnly, ...hidden, ...readable.filter((path) => path === join(cwd, '.git'))],
        },
      });
      const proxy = isAgent ? {} : proxyVariables(proxyPort);
      return { argv: ['bash', '--norc', '-c', command], cwd, env: { ...env, ...proxy } };
    },
    async close() {},
  };
}
