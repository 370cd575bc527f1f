import { existsSync } from 'node:fs';
import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Project } from '../config/project.ts';
import { copyModules } from '../git/provisions.ts';
import { listProjectScripts } from '../guard/hooks/script-graph.ts';
import { privateFolder } from '../host/paths.ts';
import { worktreePath } from '../team/worktree.ts';
import { PROJECT_COPY } from '../team/worktree-records.ts';
import { openWorktree } from './commands.ts';
import type { Site } from './site.ts';

const listHooks = (project: Project) => [project, ...project.roles].flatMap((each) => each.hooks ?? []);

/** The MCP servers and custom agents that ropeteam starts as programs. */
const listPrograms = (project: Project) =>
  [project.agents, project.servers, ...project.roles.map((role) => role.servers)]
    .flatMap((entries) => Object.values<{ command?: string; args?: string[] }>(entries ?? {}))
    .flatMap(({ command, args = [] }) => (command ? [{ command, args }] : []));

/** Whether the copy must exist before any member works. With worktrees, no member can change what it copies. */
export const needsEarlyProjectCopy = ({ project, repository }: Site) =>
  listHooks(project).length > 0 || (!repository && listPrograms(project).length > 0);

/** The project as the team found it, where no member can change it. The scripts of hooks run from there. */
export async function makeProjectCopy(site: Site): Promise<string> {
  const { store, team, project, repository } = site;
  const path = worktreePath(store, PROJECT_COPY);
  const worktree = repository && (await openWorktree(site, repository, PROJECT_COPY, `${team.start}`));
  if (worktree) await copyModules(await site.provisions(), worktree.tree, site.signal);
  const marker = join(privateFolder(path), '.ropeteam-copied');
  if (existsSync(marker)) return path;
  // These may be untracked or ignored, and it is the checkout's that the person trusted.
  const scripts = listProjectScripts(team.root, [...listHooks(project), ...listPrograms(project)], !repository);
  const isCopied = (file: string) => /^\.claude\/|(^|\/)node_modules\//.test(file) && existsSync(join(path, file));
  const filter = (source: string) => source !== join(team.root, '.claude/worktrees') && existsSync(source);
  // With no worktrees, a link could lead back to a file that members edit.
  const links = repository ? { verbatimSymlinks: true } : { dereference: true };
  for (const file of ['.claude', ...scripts])
    if (!isCopied(file) && existsSync(join(team.root, file)))
      await cp(join(team.root, file), join(path, file), { recursive: true, filter, ...links });
  await writeFile(marker, '');
  return path;
}
