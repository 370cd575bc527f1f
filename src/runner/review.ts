import { createHash } from 'node:crypto';
import * as z from 'zod';
import { oneLine, paragraphs, quoted } from '../host/text.ts';
import { findApproval } from '../team/approvals.ts';
import { describeTask } from '../team/assignments.ts';
import { putToPerson, refuse, type Submission, stillSubmitted } from '../team/landing.ts';
import { setTask, title } from '../team/tasks.ts';
import { RUNTIME } from '../team/teams.ts';
import { askJudge, describeChange } from './evidence.ts';
import instructions from './reviewer.md';
import type { Site } from './site.ts';
import { readVerdict } from './verdicts.ts';

const TRIES = 2;

const verdictSchema = z.object({ approve: z.boolean(), findings: z.unknown().optional() });

/** Models give findings as a text, or as a list of texts or of objects. */
function findingsText(findings: unknown): string {
  const lines = [findings ?? []].flat().map((each) => (typeof each === 'string' ? each : JSON.stringify(each)));
  return lines.join('\n') || 'No reason was given.';
}

/** An approval is of one exact diff, so any later change needs a new one. With no verdict, the person decides. */
export async function reviewTask(site: Site, task: Submission, signal: AbortSignal): Promise<void> {
  const { store, repository, team } = site;
  if (!repository) return;
  const { text, changes } = await describeChange(site, repository, `${task.snapshot}^`, task.snapshot);
  const exact = createHash('sha1')
    .update(JSON.stringify([task.description, changes]))
    .digest('hex');
  const material = paragraphs(
    await describeTask(store, task),
    task.result && `What its author says:\n${quoted(task.result)}`,
    text,
  );
  const key = `review ${task.id} ${task.submittedAt}`;
  const answer = await findApproval(store, key);

  let verdict: z.infer<typeof verdictSchema> | undefined;
  if (task.reviewed === exact) verdict = { approve: true };
  else if (answer && answer.state !== 'pending')
    verdict = { approve: answer.state === 'approved', findings: answer.note ?? undefined };
  for (let tries = 0; !verdict && team.options.reviewer !== 'user' && tries < TRIES; tries++) {
    const question = { purpose: 'reviewer', parent: task.owner, prompt: paragraphs(instructions, material) };
    verdict = readVerdict(verdictSchema, await askJudge(site, question, signal));
  }

  await store.write(async (tx) => {
    if (!(await stillSubmitted(tx, task))) return;
    const asked = `review ${title(task)}${team.options.reviewer === 'user' ? '' : ', on which the reviewer gave no verdict'}`;
    if (!verdict)
      return putToPerson(tx, task, {
        kind: 'review',
        key,
        member: task.owner,
        task: task.id,
        title: asked,
        detail: material,
      });
    const { approve, findings } = verdict;
    const said = findingsText(findings);
    tx.emit(
      RUNTIME,
      approve ? 'review.passed' : 'review.returned',
      `the reviewer ${approve ? 'approves' : 'sends back'} ${title(task)}`,
      { id: task.id, findings: approve ? undefined : oneLine(said, 2000) },
    );
    if (approve) await setTask(tx, task.id, { stage: 'checking', reviewed: exact });
    else await refuse(tx, task, `The reviewer sends it back: ${said}`);
  });
}
