import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from '../config/project.ts';
import { mask } from '../host/environment.ts';
import { privateFolder, storeFolder } from '../host/paths.ts';
import type { Scope, Tx } from '../store/store.ts';

/**
 * Variables, servers and hooks can hold tokens, so on a shared store they stay on the machine that runs the team. The
 * file is also used where the store's masking would change them.
 */
const fileOf = ({ home, team }: Scope) => join(privateFolder(join(storeFolder(home), 'projects')), `${team}.json`);

export const NO_PROJECT: Project = {
  ...{ instructions: [], roles: [], skills: [], hooks: [] },
  ...{ servers: {}, env: {}, readable: [], forbiddenModes: [] },
};

/** Masks the parts that are sent to models. The others are executed, and have to stay exact. */
const maskPrompts = ({ instructions, skills, roles, ...executed }: Project): Project => ({
  ...executed,
  ...JSON.parse(mask(JSON.stringify({ instructions, skills }))),
  roles: roles.map((role) => ({ ...role, description: mask(role.description), prompt: mask(role.prompt) })),
});

export async function setProject(tx: Tx, project: Project, isShared: boolean): Promise<void> {
  const json = JSON.stringify(maskPrompts(project));
  const usesFile = isShared || mask(json) !== json;
  if (usesFile) {
    writeFileSync(`${fileOf(tx)}.new`, json, { mode: 0o600, flush: true });
    renameSync(`${fileOf(tx)}.new`, fileOf(tx));
  }
  const outline = { ...NO_PROJECT, forbiddenModes: project.forbiddenModes, isOutline: true };
  const row = { project: usesFile ? JSON.stringify(outline) : json };
  const insert = tx.db.insertInto('projects').values({ team: tx.team, ...row });
  await insert.onConflict((conflict) => conflict.column('team').doUpdateSet(row)).execute();
}

/** What the project's files said when the team started. Away from the team's machine, it is only an outline. */
export async function getProject(scope: Scope): Promise<Project & { isOutline?: boolean }> {
  const { db, team } = scope;
  const row = await db.selectFrom('projects').select('project').where('team', '=', team).executeTakeFirstOrThrow();
  const stored = JSON.parse(row.project);
  return stored.isOutline && existsSync(fileOf(scope)) ? JSON.parse(readFileSync(fileOf(scope), 'utf8')) : stored;
}
