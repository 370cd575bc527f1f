import type { Project } from '../config/project.ts';
import { treesFolder } from '../host/paths.ts';
import { clip, paragraphs, quoted } from '../host/text.ts';
import type { Member } from '../store/schema.ts';
import type { TeamStore } from '../store/store.ts';
import { pendingApprovals } from './approvals.ts';
import { describeTask } from './assignments.ts';
import { boardText } from './board.ts';
import { asNotice, briefOf, labelled } from './inbox.ts';
import { getMember, isAwaitingPlan, listMembers, roleOf, treeOwner } from './members.ts';
import { rosterLine, rosterOf } from './roster.ts';
import { runningTasks } from './tasks.ts';
import { getTeam, LEAD, RUNTIME, type Team, USER } from './teams.ts';
import { worktreePath } from './worktree.ts';

export function workingFolder(store: TeamStore, team: Team, member: Member): string {
  return team.gitDir ? worktreePath(store, treeOwner(member)) : team.root;
}

/** Paths in the lead's worktree or the user's checkout become the same paths in the reader's own worktree. */
export function localised(store: TeamStore, team: Team, member: Member, text: string): string {
  if (!team.gitDir) return text;
  const trees = treesFolder(store.home, team.name);
  const paths = [worktreePath(store, LEAD), trees, team.root].map((path) =>
    path.replace(/[.*+?^${}()|[\]\\]/g, '\\$&'),
  );
  const folder = workingFolder(store, team, member);
  return text.replace(new RegExp(`(?<![\\w./-])(${paths.join('|')})(?![\\w-]|\\.\\w)`, 'g'), (path) =>
    path === trees ? path : folder,
  );
}

/** Who a member is and where it works. It opens the conversation, so that the system prompt can be shared. */
export async function introduction(store: TeamStore, project: Project, member: Member): Promise<string> {
  const role = roleOf(project, member);
  const team = await getTeam(store);
  const folder = workingFolder(store, team, member);
  const { check } = team.options;
  return asNotice(
    paragraphs(
      `You are "${member.name}", on team ${team.name}. Today is ${new Date().toISOString().slice(0, 10)}; the platform is ${process.platform}.`,
      team.gitDir
        ? `Your worktree is ${folder}. Relative paths start there.`
        : `You work in ${folder}, the user's own folder, which all members share. Edits take effect at once, so keep to your own files.`,
      check ? `The team's check is: ${check}` : 'The team has no check, so nothing tests the work unless you do.',
      member.readOnly && 'You are read-only: nothing that you change will land.',
      isAwaitingPlan(member) &&
        'You are read-only until your plan is approved. Study the job, then send your plan with ExitPlanMode.',
      member.kind === 'lead' &&
        team.options.delegate &&
        'You delegate: you cannot edit or run commands, so all work goes to teammates.',
      member.kind !== 'lead' &&
        !member.step &&
        `For context, the user asked the team:\n${quoted(localised(store, team, member, clip(team.objective, 20_000)))}`,
      role?.prompt,
      ...project.skills
        .filter((skill) => role?.skills?.includes(skill.name))
        .map((skill) => `The skill ${skill.name}:\n${skill.body}`),
    ),
  );
}

/** All that a member needs in order to go on without its history, rebuilt from the store. */
export async function rebriefing(store: TeamStore, project: Project, member: Member): Promise<string> {
  const team = await getTeam(store);
  const roster = await rosterOf(store, team, await listMembers(store));
  const tasks = await Promise.all((await runningTasks(store, member.name)).map((task) => describeTask(store, task)));
  const approvals = (await pendingApprovals(store)).filter(
    (each) => each.decider === member.name || each.member === member.name,
  );
  const board = member.kind !== 'subagent' && !member.step && (await boardText(store));
  const state = paragraphs(
    !member.step &&
      `The team now:\n${roster.flatMap((view) => (view.kind === 'subagent' ? [] : [rosterLine(view)])).join('\n')}`,
    team.goal?.state === 'open' && member.kind === 'lead' && `The goal: ${team.goal.text}`,
    board && `The tasks now:\n${board}`,
    approvals.length &&
      `Waiting for an answer:\n${approvals.map(({ id, member, title }) => `request_id: ${id}, from ${member}: ${title}`).join('\n')}`,
    tasks.length && `Yours, in progress:\n\n${tasks.join('\n\n')}`,
  );
  const brief = await briefOf(store, member.name, member.purpose || member.step ? RUNTIME : (member.parent ?? USER));
  return paragraphs(
    await introduction(store, project, await getMember(store, member.name)),
    localised(store, team, member, paragraphs(labelled(brief), asNotice(state))),
  );
}
