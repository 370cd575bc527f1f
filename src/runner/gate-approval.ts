import { createHash } from 'node:crypto';
import { type Change, diffText } from '../git/commits.ts';
import { trackedHooks } from '../git/hooks.ts';
import type { Repository } from '../git/repository.ts';
import { changedGateFiles } from '../guard/gate-files.ts';
import { clip, paragraphs, some } from '../host/text.ts';
import { findApproval } from '../team/approvals.ts';
import type { Submission } from '../team/landing.ts';
import { title } from '../team/tasks.ts';
import { getTeam } from '../team/teams.ts';
import { type Blocked, gate } from './candidate.ts';
import type { Site } from './site.ts';

interface GateApprovalRequest {
  from: string;
  to: string;
  files: string[];
  /** Completes "let the task …". */
  action: string;
  /** Why the diff needs approval, and the output that shows it. */
  cause?: string;
  output?: string;
}

/** Returns nothing once the user has approved this exact change to these files. */
export async function requireGateApproval(
  { store }: Site,
  repository: Repository,
  task: Submission,
  { from, to, files, action, cause, output }: GateApprovalRequest,
): Promise<Blocked | undefined> {
  const pathspecs = files.map((file) => `:(literal)${file}`);
  const diff = await diffText(repository, from, to, ['--full-index'], pathspecs);
  const key = `gate files ${task.id} ${createHash('sha1').update(diff).digest('hex')}`;
  const answer = await findApproval(store, key);
  if (answer?.state === 'approved') return undefined;
  const subject = `${action}, in ${some(files)}`;
  if (answer?.state === 'denied')
    return { refusal: paragraphs(`The user does not allow it to ${subject}. Undo that part.`, cause, answer.note) };
  return {
    question: {
      ...gate(task),
      key,
      title: `let ${title(task)} ${subject}`,
      detail: paragraphs(cause, clip(diff, 200_000), output && clip(output, 4000)),
      rule: files.length === 1 ? `Edit(./${files[0]})` : null,
    },
  };
}

export async function gateFilesAnswer(
  site: Site,
  repository: Repository,
  task: Submission,
  from: string,
  to: string,
  changes: Change[],
): Promise<Blocked | undefined> {
  const { root, options } = await getTeam(site.store);
  const files = await changedGateFiles({
    where: repository,
    root,
    from,
    to,
    changes,
    options,
    project: site.project,
    gitHooks: trackedHooks(repository, root),
  });
  if (!files.length) return undefined;
  return requireGateApproval(site, repository, task, { from, to, files, action: "change the team's own gates" });
}
