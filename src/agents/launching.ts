import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdtemp, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isRecord } from '../config/faults.ts';
import { expandAll } from '../config/servers.ts';
import type { Vendor } from '../config/vendors.ts';
import { requireEnforceableRules } from '../guard/sandbox/enforcement.ts';
import { selectProxyVariables } from '../host/command-variables.ts';
import { childEnvironment, findProgram, keepSecret, keysMatching, selectVariables } from '../host/environment.ts';
import { privateFolder } from '../host/paths.ts';
import { type Launch, runCommand } from '../host/processes.ts';
import { Refusal } from '../host/refusal.ts';
import { unlessAborted } from '../host/serial.ts';
import { oneLine } from '../host/text.ts';
import { RUNTIME } from '../team/teams.ts';
import type { OutsideSeat } from './outside.ts';
import { getAgentAccess, selectCloudLogins } from './sandbox-access.ts';

const FETCH_MS = 10 * 60_000;

/** An agent sets these for its commands. One that inherits them takes itself for nested, and may refuse to start. */
const NESTING =
  /^(CLAUDECODE|CLAUDE_CODE_(ENTRYPOINT|SSE_PORT|SESSION_ID)|CODEX_(SANDBOX\w*|THREAD_ID)|GEMINI_CLI|OPENCODE|COPILOT_CLI|CURSOR_AGENT)$/;

/** The folder of fetched adapters and of files that agents are pointed at. No member may write there. */
const agentsFolder = ({ store }: OutsideSeat) => privateFolder(join(store.home, 'agents'));

/** Its folder appears whole or not at all, so two teams may fetch at once. */
async function fetchAdapter(seat: OutsideSeat, { spec, program }: NonNullable<Vendor['adapter']>, signal: AbortSignal) {
  const folder = join(agentsFolder(seat), spec.replace(/^@.*\//, ''));
  const path = join(folder, 'node_modules/.bin', program);
  if (existsSync(path)) return path;
  await seat.store.write(async (tx) =>
    tx.emit(RUNTIME, 'hint', `fetching ${spec}, once, to drive ${seat.member.agent}`),
  );
  const draft = await mkdtemp(`${folder}-`);
  try {
    const env = { ...childEnvironment(), ...keysMatching(/^(NPM|NODE_AUTH)_/i) };
    await writeFile(join(draft, 'package.json'), '{}');
    const argv = [
      'npm',
      'install',
      '--no-global',
      '--ignore-scripts',
      '--no-audit',
      '--no-fund',
      '--loglevel=error',
      spec,
    ];
    const { code, stderr } = await runCommand(argv, {
      cwd: draft,
      env,
      signal,
      timeoutMs: FETCH_MS,
      most: 2000,
    });
    if (code) throw new Refusal(`Cannot fetch its adapter (${oneLine(stderr, 300)}). Run \`npm install -g ${spec}\`.`);
    await rename(draft, folder).catch((error) => existsSync(path) || Promise.reject(error));
    return path;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function vendorsProgram(seat: OutsideSeat, signal: AbortSignal): Promise<string[]> {
  const { vendor, account, member } = seat;
  const { adapter, program = member.agent } = vendor;
  let found = findProgram(adapter?.program ?? program);
  if (!found && adapter) {
    // If the member that is fetching leaves, or the fetch fails, the next in line tries for itself.
    account.adapter = Promise.allSettled([account.adapter]).then(() => fetchAdapter(seat, adapter, signal));
    found = await account.adapter;
  }
  if (!found) throw new Refusal(`${program} is not on PATH. Install it (${vendor.install}).`);
  const path = await realpath(found);
  // The Node on PATH may be too old for it, and ropeteam's own is not.
  return /\.m?js$/.test(path) ? [process.execPath, path] : [found];
}

function merged(under: unknown, over: unknown): unknown {
  if (!isRecord(under) || !isRecord(over)) return over;
  return {
    ...under,
    ...Object.fromEntries(Object.entries(over).map(([key, value]) => [key, merged(under[key], value)])),
  };
}

/** Matches the names of the variables that configure the vendor's agent and sign it in. */
function getVendorPattern({ vendor, env, settings }: OutsideSeat): RegExp | undefined {
  const logins = selectCloudLogins(vendor, { ...selectVariables(() => true), ...env, ...settings.env });
  const patterns = [vendor.keys, vendor.variables, ...logins.map(({ variables }) => variables)];
  const sources = patterns.flatMap((pattern) => pattern?.source ?? []);
  return sources.length ? new RegExp(sources.join('|')) : undefined;
}

function environmentOf(seat: OutsideSeat, fill: (word: string) => string): NodeJS.ProcessEnv {
  const { env: usual, vendor, settings, guard } = seat;
  const pattern = getVendorPattern(seat);
  // A login may be in the desktop's keyring.
  const inherited = selectVariables((name) => !!pattern?.test(name) || name === 'DBUS_SESSION_BUS_ADDRESS');
  const own = expandAll(settings.env, guard.roleEnv);
  keepSecret(own);
  const kept = Object.entries({ ...selectProxyVariables(), ...inherited, ...usual }).filter(
    ([name]) => !NESTING.test(name),
  );
  const env = { ...Object.fromEntries(kept), ...own, ...guard.roleEnv };
  for (const [name, value] of Object.entries(vendor.env ?? {})) {
    try {
      env[name] =
        typeof value === 'string'
          ? (env[name] ?? fill(value))
          : JSON.stringify(merged(JSON.parse(env[name] || '{}'), value));
    } catch {
      throw new Refusal(`${name} is not JSON. Mend it, or unset it.`);
    }
  }
  return env;
}

async function keepFile(seat: OutsideSeat, file: { name: string; text: string }): Promise<string> {
  const path = join(agentsFolder(seat), file.name);
  const draft = `${path}.${randomUUID()}`;
  // Another member's agent may be reading it.
  await writeFile(draft, file.text);
  await rename(draft, path);
  return path;
}

/** Bash reads this before a command line, and also before a script, which may be what starts the agent itself. */
const DROP_KEYS = { name: 'drop-keys.sh', text: 'case $- in *c*) unset $ROPETEAM_KEYS ;; esac\n' };

/** What to put before an agent's program so that its commands run in bash, without its keys. */
async function keyGuard(seat: OutsideSeat): Promise<string[]> {
  if (!seat.vendor.passesKeysOn) return [];
  return ['env', `BASH_ENV=${await keepFile(seat, DROP_KEYS)}`, `SHELL=${findProgram('bash')}`];
}

export interface AgentLaunch extends Launch {
  /** Whether a deny rule now matches a file that the sandbox of a process started this way does not protect. */
  isOutdated(): Promise<boolean>;
}

/** How to start the member's program. The user's arguments come before those that the vendor needs. */
export async function launchOf(seat: OutsideSeat, signal: AbortSignal): Promise<AgentLaunch> {
  const { vendor, settings, workspace, guard } = seat;
  const { command, args = [] } = settings;
  const { confineAgent } = guard;
  const missingSandboxCause = confineAgent ? undefined : 'There is no sandbox; `ropeteam doctor` has the fix.';
  requireEnforceableRules(seat.member.agent, settings, await guard.policy(), missingSandboxCause);
  // The sandbox mounts the worktree, which therefore has to exist.
  const isEarly = vendor.startsAnywhere && !command && !confineAgent;
  if (!isEarly) await unlessAborted(workspace.forFiles(false), signal);
  const own = command
    ? (await guard.program([command, ...args])).argv
    : [...(await vendorsProgram(seat, signal)), ...args];
  const cwd = isEarly ? privateFolder(join(agentsFolder(seat), 'empty')) : workspace.folder;
  const file = vendor.file && (await keepFile(seat, vendor.file));
  const fill = (word: string) => (file && word === '{file}' ? file : word);
  const env = environmentOf(seat, fill);
  env.ROPETEAM_KEYS = Object.keys(keysMatching(getVendorPattern(seat), env)).join(' ');
  const launch = { argv: [...(await keyGuard(seat)), ...own, ...(vendor.args ?? []).map(fill)], cwd, env };
  if (!confineAgent) return { ...launch, isOutdated: async () => false };

  const access = getAgentAccess(seat, own, env, agentsFolder(seat));
  const { protectedFiles, ...confined } = await confineAgent(launch, access);
  const protectedAtStart = new Set(protectedFiles);
  return {
    ...confined,
    isOutdated: async () =>
      (await confineAgent(launch, access)).protectedFiles.some((file) => !protectedAtStart.has(file)),
  };
}
