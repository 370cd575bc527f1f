import * as z from 'zod';
import { clip, paragraphs, quoted } from '../host/text.ts';
import { boardText } from '../team/board.ts';
import { type GoalVerdict, recordVerdict } from '../team/goals.ts';
import { getMember } from '../team/members.ts';
import { getTeam, LEAD, type Team } from '../team/teams.ts';
import { findStoredBaseline } from './baseline.ts';
import instructions from './evaluator.md';
import { askJudge, describeChange } from './evidence.ts';
import { Halt, type Site } from './site.ts';
import { readVerdict } from './verdicts.ts';

const verdictSchema = z.object({
  verdict: z
    .string()
    .transform((word) => word.toLowerCase().replace(/[_-]/, ' '))
    .pipe(z.enum(['met', 'not yet', 'impossible'])),
  reason: z.string().default(''),
});

const unfinished = (reason: string) => new Halt({ outcome: 'unfinished', reason });

async function evaluate(site: Site, team: Team, goal: string, signal: AbortSignal): Promise<GoalVerdict> {
  const { store, repository } = site;
  const { options, start, tip } = team;
  if (team.health === 'red') return { verdict: 'not yet', reason: `The check ${team.failure}` };
  const checked = await findStoredBaseline(site, tip);
  const prompt = paragraphs(
    instructions,
    `The goal:\n${quoted(goal)}`,
    options.check
      ? `The check \`${options.check}\` passes. Its output:\n${quoted(checked?.text || '(none)')}`
      : 'The team has no check.',
    `The tasks:\n${(await boardText(store)) || '(none)'}`,
    team.summary && `What the lead claims:\n${quoted(clip(team.summary, 20_000))}`,
    repository && start && tip && (await describeChange(site, repository, start, tip)).text,
  );
  const answer = await askJudge(site, { purpose: 'evaluator', parent: null, prompt }, signal);
  // Nothing that the lead could do would mend that.
  if (answer === undefined)
    throw unfinished('The evaluator failed, so the goal is not judged. Resume, perhaps with another --reviewer-model.');
  return (
    readVerdict(verdictSchema, answer) ?? {
      verdict: 'not yet',
      reason: 'The evaluator gave no verdict that could be read. Check the goal yourself, and finish what is missing.',
    }
  );
}

/** Runs when the team would stop. A red check needs no model to say "not yet". */
export async function judgeGoal(site: Site, signal: AbortSignal): Promise<void> {
  const team = await getTeam(site.store);
  if (!team.goal) return;
  const { text } = team.goal;
  const verdict = await evaluate(site, team, text, signal);
  await site.store.write((tx) => recordVerdict(tx, text, verdict));
  // A guest answers in its own time. Until it has, another round would judge the same work.
  if (verdict.verdict === 'not yet' && (await getMember(site.store, LEAD)).guest)
    throw unfinished('The goal is not met yet, and it is for the lead to go on.');
}
