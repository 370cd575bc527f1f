import { existsSync, readdirSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { withHome } from '../config/files.ts';
import { parseRule, type Rule } from '../config/rules.ts';
import { pythonEnvironment } from '../git/python.ts';
import { about, type Policy } from '../guard/policy.ts';
import type { AgentAccess, CommandAccess } from '../guard/sandbox/access.ts';
import { getOptionGlobs, getRuleGlobs, getUnreadableGlobs, selectEditRules } from '../guard/sandbox/rule-globs.ts';
import type { ConfinedLaunch } from '../guard/sandbox/sandbox.ts';
import { scriptsRunBy } from '../guard/scripts.ts';
import { analyseShell } from '../guard/shell.ts';
import { withWholePath } from '../host/environment.ts';
import { scratchFolder } from '../host/paths.ts';
import type { Launch } from '../host/processes.ts';
import type { Member } from '../store/schema.ts';
import { treeOwner } from '../team/members.ts';
import { findWorktree, isCheckWorktree } from '../team/worktree-records.ts';
import type { Site } from './site.ts';

/** Even `git status` has LFS write to its store, which is read-only in the sandbox. */
function withLfsStore({ team }: Site, launch: Launch, scratch: string): Launch {
  if (!team.gitDir || !existsSync(join(team.gitDir, 'lfs'))) return launch;
  const n = Number(launch.env.GIT_CONFIG_COUNT ?? 0);
  const setting = { [`GIT_CONFIG_KEY_${n}`]: 'lfs.storage', [`GIT_CONFIG_VALUE_${n}`]: join(scratch, 'lfs') };
  return { ...launch, env: { ...launch.env, ...setting, GIT_CONFIG_COUNT: `${n + 1}` } };
}

/** A relative rule is about the member's own files, and does not open the user's checkout. */
function getAllowedGlobs({ team, repository }: Site, allow: Rule[]): string[] {
  const rules = about(allow, 'Read').filter(
    ({ specifier }) => specifier && (/^(\/\/|~(\/|$))/.test(specifier) || (!repository && !/^[./*]+$/.test(specifier))),
  );
  return [...getOptionGlobs(team.options.allowRead), ...getRuleGlobs(rules, team.root, false)];
}

/** A command that names a path in the checkout means the user's file, and must not get a member's version. */
function listPythonAliases(root: string, { cwd, argv }: Launch): string[] {
  return readdirSync(cwd, { withFileTypes: true })
    .filter((entry) => !entry.name.startsWith('.') && (entry.isDirectory() || entry.name.endsWith('.py')))
    .map(({ name }) => name)
    .filter((name) => !argv.some((word) => word.includes(join(root, name))));
}

/** An untrusted directory's commands cannot choose what the sandbox shows. */
function listCommandPrograms({ team, project }: Site): string[] {
  return (['check', 'setup'] as const)
    .flatMap((key) => (!project.untrustedCommands?.[key] && team.options[key]) || [])
    .flatMap((command) => analyseShell(command.replace(/\$\{?HOME\b\}?/g, '~')).commands)
    .flatMap(({ words }) => scriptsRunBy(words).map(withHome))
    .filter(isAbsolute);
}

type Permissions = Pick<
  CommandAccess,
  'isWritable' | 'allowRead' | 'denyRead' | 'denyWrite' | 'denyReadElsewhere' | 'agent' | 'isSetup'
>;

/** Puts a command into the sandbox of the worktree `name`, where there is a sandbox. */
async function confineCommand(
  site: Site,
  name: string,
  input: Launch,
  permissions: Permissions,
): Promise<ConfinedLaunch> {
  const { store, team, project, repository, sandbox, checkouts } = site;
  const { root, options } = team;
  const [provisions, worktree] = repository ? await Promise.all([site.provisions(), findWorktree(store, name)]) : [];
  const pythonTree = provisions?.usesPython && worktree && { path: input.cwd, gitDir: worktree.gitDir };
  const env = withWholePath(input.env);
  const launch = { ...input, env: pythonTree ? await pythonEnvironment(env, root, pythonTree) : env };
  if (!sandbox) return { ...launch, protectedFiles: [] };

  const scratch = join(scratchFolder(store.home, team.name), name);
  const access = {
    ...permissions,
    scratch,
    isCheck: isCheckWorktree(name),
    worktreeGitDir: worktree?.gitDir,
    aliases: pythonTree ? listPythonAliases(root, launch) : [],
    denyRead: [...getOptionGlobs(options.denyRead), ...permissions.denyRead],
    denyWrite: [...getOptionGlobs(options.denyWrite), ...permissions.denyWrite],
  };
  const environments = provisions ? [...provisions.virtualenvs, ...provisions.modules] : ['.venv', 'venv'];
  return sandbox.confine(name, withLfsStore(site, launch, scratch), access, {
    stateDirectory: store.home,
    root,
    checkouts,
    isShared: !repository,
    virtualenvs: environments.filter((path) => !path.endsWith('node_modules')).map((path) => join(root, path)),
    programs: listCommandPrograms(site),
    readable: project.readable,
    startedAt: team.createdAt,
  });
}

/** Confines a member's shell command or, with `agent`, its agent CLI. */
export function confineMember(site: Site, member: Member, policy: Policy, launch: Launch, agent?: AgentAccess) {
  const { lock, deny, root } = policy;
  // A read-only teammate may build in a worktree of its own, from which nothing lands.
  const mayBuild = lock === 'role' && member.kind === 'teammate' && !!site.repository;
  return confineCommand(site, treeOwner(member), launch, {
    // An agent CLI's process outlasts the approval of its plan.
    isWritable: !lock || mayBuild || (!!agent && lock === 'plan' && !!site.repository),
    allowRead: getAllowedGlobs(site, policy.allow),
    denyRead: getUnreadableGlobs(deny, root),
    denyWrite: getRuleGlobs(selectEditRules(deny), root, true),
    denyReadElsewhere: [],
    agent,
  });
}

/** Confines a check, a setup command or a git hook in the worktree `name`. It may read that tree's Read-denied files. */
export async function confined(site: Site, name: string, launch: Launch, isSetup = false): Promise<Launch> {
  const { allow = [], deny = [] } = site.team.options;
  const { argv, cwd, env } = await confineCommand(site, name, launch, {
    isWritable: true,
    isSetup,
    allowRead: getAllowedGlobs(site, allow.map(parseRule)),
    denyRead: [],
    denyWrite: [],
    denyReadElsewhere: getUnreadableGlobs(deny.map(parseRule), site.team.root),
  });
  return { argv, cwd, env };
}
