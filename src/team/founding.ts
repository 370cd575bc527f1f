import { realpath } from 'node:fs/promises';
import { MOST } from '../config/limits.ts';
import type { Options } from '../config/options.ts';
import type { Project } from '../config/project.ts';
import { usualCheck } from '../config/usual-check.ts';
import { branchOf } from '../git/branch.ts';
import { gitAsks, tryGit } from '../git/git.ts';
import { findCheckout, gitVersion, openRepository } from '../git/repository.ts';
import { formatSizedFile } from '../git/size-limits.ts';
import { startingCommit } from '../git/starting-commit.ts';
import { unfillable } from '../git/submodules.ts';
import { variable } from '../host/environment.ts';
import { isWithin } from '../host/paths.ts';
import { Refusal } from '../host/refusal.ts';
import { paragraphs, some } from '../host/text.ts';
import type { TeamRow } from '../store/schema.ts';
import type { Store, Tx } from '../store/store.ts';
import { setGoal } from './goals.ts';
import { briefOf } from './inbox.ts';
import { machineOf } from './machines.ts';
import { post } from './mail.ts';
import { addMember, type NewMember, setMember } from './members.ts';
import { underNewName } from './naming.ts';
import { pinObject } from './pins.ts';
import { setProject } from './projects.ts';
import { addScript } from './steps.ts';
import { LEAD, RUNTIME, USER, type Workflow } from './teams.ts';

/** Someone who asks from elsewhere than this machine's terminal. */
export interface Asker {
  name: string;
  origin: string;
  /** What others said there, already quoted. Only the lead gets it. */
  material?: string;
}

export interface NewTeam {
  asker?: Asker;
  name?: string;
  objective: string;
  folder: string;
  options: Options;
  project: Project;
  /** It leads, in place of a model. */
  workflow?: Workflow;
  /** How to go about it, from a preset. */
  method?: string;
  /** For the person to read as the team starts. */
  warnings?: string[];
  lead: Pick<NewMember, 'agent' | 'model' | 'priced'>;
}

export function checkRequest(objective: string): void {
  if (!objective.trim()) throw new Refusal('The request is empty. Say what the team should do: ropeteam run "…"');
  if (objective.length > MOST.text) {
    throw new Refusal(`The request has more than ${MOST.text} characters. Put the details in a file, and name that.`);
  }
}

export async function askerOf({ folder, asker }: Pick<NewTeam, 'folder' | 'asker'>) {
  const author = async () => (await tryGit({ path: folder }, ['config', 'user.name'])).stdout.trim();
  return { askedBy: asker?.name ?? ((await author()) || variable('USER')), origin: asker?.origin };
}

/** Adds the team and its lead, with the request as the lead's first mail. `from` says where it starts. */
export async function recordTeam(
  tx: Tx,
  { objective, options, workflow, asker, lead }: Omit<NewTeam, 'project'>,
  place: Pick<TeamRow, 'root'> & Partial<Omit<TeamRow, 'name'>>,
  from: string,
): Promise<void> {
  const row = { name: tx.team, objective, options: JSON.stringify(options), createdAt: tx.now, ...place };
  await tx.db
    .insertInto('teams')
    .values({ ...row, workflow: workflow && JSON.stringify(workflow) })
    .execute();
  const { root, gitDir, start, tip, startBranch, askedBy, origin } = place;
  tx.emit(USER, 'team.created', `team ${tx.team} starts ${from}`, {
    root,
    gitDir,
    start,
    tip,
    startBranch,
    askedBy,
    origin,
  });
  if (asker) tx.emit(USER, 'team.asked', `${asker.name} asked for it in ${asker.origin}`, { askedBy, origin });
  if (workflow) return addScript(tx, lead);
  await addMember(tx, { ...lead, name: LEAD, kind: 'lead', parent: null, role: null, readOnly: false });
  await post(tx, { kind: 'brief', sender: USER, recipient: LEAD, body: paragraphs(objective, asker?.material) });
}

/** What follows from the team's options, once they are known: hints, the lead's method and mode, and the goal. */
export async function briefLead(
  tx: Tx,
  { objective, options, workflow, method, warnings = [] }: Omit<NewTeam, 'project' | 'folder' | 'lead'>,
): Promise<void> {
  if (!options.check && !workflow)
    tx.emit(RUNTIME, 'hint', 'no test command was found, so work lands unchecked; name one with --check');
  for (const warning of warnings) tx.emit(RUNTIME, 'hint', warning);
  if (workflow) return;
  if (options.permissionMode === 'plan') await setMember(tx, LEAD, { plan: 'required' });
  if (method) {
    const { id, body } = await briefOf(tx, LEAD, USER);
    const told = { body: paragraphs(objective, method) + body.slice(objective.length) };
    await tx.db.updateTable('mail').set(told).where('team', '=', tx.team).where('id', '=', id).execute();
  }
  if (options.goal || options.review) await setGoal(tx, options.goal ?? objective, { isRequest: !options.goal });
}

/** Records a team that runs on this machine. Its runner makes the branch. */
export async function foundTeam(store: Store, input: NewTeam): Promise<string> {
  const { objective, folder } = input;
  checkRequest(objective);
  const [checkout, asked] = await Promise.all([findCheckout(folder), askerOf(input), gitVersion()]);
  const root = checkout?.path ?? (await realpath(folder));
  const { base, isolation = checkout ? 'worktree' : 'none' } = input.options;
  if (isolation === 'worktree' && !checkout)
    throw new Refusal(`${root} is not in a git repository. Run \`git init\` and commit.`);
  if (isolation === 'none' && input.options.review)
    throw new Refusal('--review needs worktrees, and so a git repository. Leave it out.');
  if (isolation === 'none' && base) throw new Refusal('--base needs worktrees, and so a git repository. Leave it out.');
  const repository = checkout && isolation === 'worktree' ? await openRepository(checkout.commonDir) : undefined;
  if (
    repository &&
    isWithin(root, store.home) &&
    (await gitAsks({ path: root }, ['check-ignore', store.home])) === undefined
  ) {
    throw new Refusal(`The state folder ${store.home} is inside this repository. Set ROPETEAM_HOME to one outside it.`);
  }
  const start = checkout && repository && (await startingCommit(repository, checkout, base));
  const startBranch =
    checkout && !base ? await gitAsks(checkout, ['symbolic-ref', '--quiet', '--short', 'HEAD']) : undefined;
  const options = { ...input.options, isolation, check: input.options.check ?? (await usualCheck(root)) };
  const empty = checkout && start ? await unfillable(checkout, start.commit) : [];

  const name = await underNewName(store, input, repository, async (tx) => {
    const place = { root, gitDir: repository?.gitDir, start: start?.commit, tip: start?.commit, startBranch };
    const from = start
      ? `on ${branchOf(tx.team)}, from ${base ?? (start.isDirty ? 'your checkout with its uncommitted changes' : 'your checkout')}`
      : `in ${root}, with no worktrees${checkout ? '' : ' (it is not a git repository)'}: members edit your files directly`;
    const facts = { ...place, ...asked, machine: machineOf(store), startedDirty: start?.isDirty ? 1 : 0 } as const;
    await recordTeam(tx, { ...input, options }, facts, from);
    await setProject(tx, input.project, !!store.url);
    await briefLead(tx, { ...input, options });
    if (empty.length)
      tx.emit(
        RUNTIME,
        'hint',
        `worktrees lack the submodule ${some(empty)}, as your checkout does; if the team needs it, run: git submodule update --init --recursive`,
      );
    const oversized = start ? start.omitted.map(formatSizedFile) : [];
    if (oversized.length)
      tx.emit(RUNTIME, 'hint', `worktrees lack your untracked ${some(oversized)}, which is too large for git`);
  });
  if (start?.isDirty) await pinObject(store.team(name), start.commit);
  return name;
}
