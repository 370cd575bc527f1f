import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import { childEnvironment } from '../../host/environment.ts';
import { isWithin, privateFolder } from '../../host/paths.ts';
import { type Launch, runCommand, shellCommand } from '../../host/processes.ts';
import { explain, Refusal } from '../../host/refusal.ts';
import { oneLine } from '../../host/text.ts';
import type { CommandAccess, ProjectPaths } from './access.ts';
import { type Cell, SANDBOX_VARIABLE } from './confinement.ts';
import { INSTALL_LINE } from './enforcement.ts';
import { createLayoutBuilder } from './filesystem.ts';
import { mountMaskedIndex } from './git-index.ts';
import { formatSandboxHint } from './hint.ts';
import { linuxCell } from './linux.ts';
import { macosCell } from './macos.ts';
import { createMountTable, mountPaths, tryLstat } from './mounts.ts';
import { type HostRules, listHostPorts, type Proxy as NetworkProxy, openProxy } from './network.ts';
import { getCacheVariables } from './package-caches.ts';
import { resetLayer } from './private-layer.ts';
import { createRestrictionPlanner, type FilesystemPlan } from './restrictions.ts';

export interface ConfinedLaunch extends Launch {
  /** The files that its mounts protect. A mount holds only for the file that was there when the command started. */
  protectedFiles: string[];
}

export interface Sandbox {
  /** Commands with the same `cell` share a loopback. `project` is the same for all commands. */
  confine(cell: string, launch: Launch, access: CommandAccess, project: ProjectPaths): Promise<ConfinedLaunch>;
  /** Names the fix, if `output` of the last command in `cell` complains of a hidden path or a read-only toolchain. */
  getHint(cell: string, output: string): string | undefined;
  closeCell(cell: string): Promise<void>;
  close(): Promise<void>;
}

/**
 * What builds the sandbox is found on PATH, and runs outside it. So a folder of PATH that members can write, such as
 * their virtualenv's, counts only once the command is inside.
 */
function withOwnPathInside(launch: Launch): Launch {
  const { argv, cwd, env } = launch;
  const folders = env.PATH?.split(delimiter) ?? [];
  const safe = folders.filter((folder) => isAbsolute(folder) && !isWithin(cwd, folder));
  if (safe.length === folders.length) return launch;
  return { argv: ['env', `PATH=${env.PATH}`, ...argv], cwd, env: { ...env, PATH: safe.join(delimiter) } };
}

/** A filesystem may give a new file the inode of the one that it replaces, so the creation time counts too. */
function identifyFile(path: string): string {
  const stats = tryLstat(path);
  return `${stats?.ino} ${stats?.birthtimeMs} ${path}`;
}

function createPlanner(project: ProjectPaths) {
  const cachePrefix = join(
    project.stateDirectory,
    'cache',
    createHash('sha1').update(project.root).digest('hex').slice(0, 16),
  );
  const buildLayout = createLayoutBuilder(project, `${cachePrefix}-history`);
  const planRestrictions = createRestrictionPlanner(project);
  return async (launch: Launch, access: CommandAccess) => {
    const cache = privateFolder(access.isCheck ? `${cachePrefix}-check` : cachePrefix);
    privateFolder(access.scratch);
    // The layer is beside the scratch directory, not in it, so that no command can swap it for a symlink.
    const layerDirectory = `${access.scratch}.layer`;
    const plan = await planRestrictions(launch.cwd, access, await buildLayout(launch, access, cache));
    if (access.isCheck) await resetLayer(plan.mounts, layerDirectory, !!access.isSetup);
    const substitutes = [...plan.mounts.values()].flatMap((mount) => ('source' in mount && mount.source) || []);
    const protectedFiles = [launch.cwd, ...plan.hidden, ...plan.readOnly, ...substitutes].map(identifyFile);
    const gitDir = project.isShared ? project.checkouts[0]?.gitDir : access.worktreeGitDir;
    if (gitDir && process.platform === 'linux') {
      const hidden = plan.hidden.filter((path) => !plan.ignored.includes(path));
      for (const mount of await mountMaskedIndex({ path: launch.cwd, gitDir }, hidden, layerDirectory))
        plan.mounts.set(mount.path, mount);
    }
    return { cache, plan, layerDirectory, protectedFiles };
  };
}

/** Runs a real command in `cell`, which must write inside its directory, and neither outside nor past a mask. */
async function prove(cell: Cell): Promise<void> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), 'ropeteam-')));
  try {
    const cwd = privateFolder(join(folder, 'tree'));
    await writeFile(join(cwd, 'hidden'), 'text');
    const mounts = createMountTable(mountPaths('write', [cwd]));
    const { argv, ...place } = await cell.confine(
      { argv: shellCommand('read -rn1 2>&- < hidden || : > inside; : > ../outside'), cwd, env: childEnvironment() },
      { mounts, hidden: [join(cwd, 'hidden')], readOnly: [], layerDirectory: join(folder, 'layer'), isAgent: false },
    );
    const { stdout, stderr } = await runCommand(argv, { ...place, timeoutMs: 20_000, most: 1000 });
    if (!existsSync(join(cwd, 'inside')) || existsSync(join(folder, 'outside')))
      throw new Refusal(oneLine(stderr + stdout, 200));
  } finally {
    await cell.close();
    await rm(folder, { recursive: true, force: true });
  }
}

function createSandbox(proxy: NetworkProxy, createCell: () => Cell): Sandbox {
  let planner: ReturnType<typeof createPlanner> | undefined;
  const cells = new Map<string, Cell>();
  const lastPlans = new Map<string, FilesystemPlan>();

  async function closeCell(name: string): Promise<void> {
    const cell = cells.get(name);
    cells.delete(name);
    lastPlans.delete(name);
    await cell?.close();
  }

  return {
    closeCell,
    async close() {
      await Promise.all([...cells.keys()].map(closeCell));
      await proxy.close();
    },
    getHint(name, output) {
      const plan = lastPlans.get(name);
      return plan && formatSandboxHint(plan, output);
    },
    async confine(name, launch, access, project) {
      planner ??= createPlanner(project);
      const { cache, plan, layerDirectory, protectedFiles } = await planner(launch, access);
      const cell = cells.get(name) ?? createCell();
      cells.set(name, cell);
      lastPlans.set(name, plan);
      const env = { ...launch.env, ...getCacheVariables(cache, launch.env, plan.mounts), [SANDBOX_VARIABLE]: '1' };
      const confinement = { ...plan, layerDirectory, isAgent: !!access.agent };
      return { ...(await cell.confine(withOwnPathInside({ ...launch, env }), confinement)), protectedFiles };
    },
  };
}

/** The OS sandbox if it works on this machine, and otherwise why it does not. */
export async function openSandbox(
  allowHost: string[],
  onDenied: (host: string) => void,
  limits: Omit<HostRules, 'allowHost'> = {},
): Promise<Sandbox | { missing: string }> {
  const hosts = { ...limits, allowHost };
  let proxy: NetworkProxy | undefined;
  try {
    proxy = await openProxy(hosts, onDenied);
    const { address } = proxy;
    const createCell = () =>
      typeof address === 'string' ? linuxCell(address, listHostPorts(hosts)) : macosCell(address);
    await prove(createCell());
    return createSandbox(proxy, createCell);
  } catch (error) {
    await proxy?.close();
    return {
      missing: `${explain(error).replace(/^\w+: line \d+: (exec: )?/, '')}.${process.platform === 'linux' ? ` ${INSTALL_LINE}` : ''}`,
    };
  }
}
