import { clip, count, paragraphs, quoted } from '../host/text.ts';
import type { Member } from '../store/schema.ts';
import type { Tx } from '../store/store.ts';
import { boardText } from './board.ts';
import { notify } from './mail.ts';
import { isGone } from './members.ts';
import { tasksOf, title } from './tasks.ts';
import { LEAD, setTeam, type Team } from './teams.ts';

const MOST_RESULTS = 60;
const RESULTS_ROOM = 60_000;

async function newlyCompleted(tx: Tx): Promise<string> {
  const tasks = await tx.db
    .updateTable('tasks')
    .set({ reported: 1 })
    .where('team', '=', tx.team)
    .where('status', '=', 'completed')
    .where('reported', '=', 0)
    .where('kind', '!=', 'checklist')
    .returning(['id', 'subject', 'owner', 'verdict', 'result'])
    .execute();
  const shown = tasks.sort((a, b) => a.id - b.id).slice(-MOST_RESULTS);
  const lines = shown.map((task) => {
    const how = {
      passed: 'landed, check passed',
      'no new failures': 'landed, added no failure to the red check',
      unverified: 'landed on a red check',
      unchecked: 'landed, no check',
      'no change': 'changed no file',
    };
    const line = `- ${title(task)}, ${task.owner ?? 'user'}: ${task.verdict ? how[task.verdict] : 'marked complete'}`;
    return task.result ? `${line}\n${quoted(clip(task.result, Math.floor(RESULTS_ROOM / shown.length)))}` : line;
  });
  if (tasks.length > shown.length)
    lines.unshift(`- ${count(tasks.length - shown.length, 'earlier task')}; TaskGet has their results`);
  return lines.join('\n');
}

const unreportedPending = (tx: Tx) =>
  tasksOf(tx).select('id').where('status', '=', 'pending').where('reported', '=', 0);

/** Whether anything has happened, or got stuck, since the lead's last digest. */
export async function isDigestDue(tx: Tx, team: Team): Promise<boolean> {
  return !!team.news || !!(await unreportedPending(tx).limit(1).executeTakeFirst());
}

/** Wakes the lead because nothing else can run. Teammates' final texts are already waiting in its mail. */
export async function sendDigest(tx: Tx, team: Team, members: Member[]): Promise<void> {
  const completed = await newlyCompleted(tx);
  const open = await boardText(tx, { withCompleted: false });
  const teammates = members.some((member) => member.kind === 'teammate' && !isGone(member));
  const body = paragraphs(
    teammates ? 'Every teammate is idle.' : 'Nothing is running, and there are no teammates.',
    completed && `Completed:\n${completed}`,
    open && `Not completed, and nobody is moving them on:\n${open}`,
    team.health === 'red' && `The check fails on the team branch. ${team.failure}`,
    'Decide what is next. If you end your turn with nothing new to run, the run ends and your text is the report to the user.',
  );
  await notify(tx, LEAD, body);
  await setTeam(tx, { news: 0 });
  await tx.db
    .updateTable('tasks')
    .set({ reported: 1 })
    .where('team', '=', tx.team)
    .where('id', 'in', unreportedPending(tx))
    .execute();
}
