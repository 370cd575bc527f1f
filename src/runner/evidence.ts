import { chooseSeat } from '../actions/seating.ts';
import { changesBetween, diffText } from '../git/commits.ts';
import { splitNul } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import { unreadableGlobs } from '../guard/decide-path.ts';
import { policyOf } from '../guard/member-policy.ts';
import { clip, paragraphs } from '../host/text.ts';
import { type Consultation, consult } from '../team/consulting.ts';
import { getMember } from '../team/members.ts';
import { changedTests } from '../team/report-risks.ts';
import { getTeam, LEAD } from '../team/teams.ts';
import type { Site } from './site.ts';

const LONGEST_DIFF = 200_000;

/** A change as a judge is shown it: gathered by code, and with only the names of files that Read rules deny. */
export async function describeChange({ store, project }: Site, repository: Repository, from: string, to: string) {
  const hidden = unreadableGlobs(await policyOf(store, project, LEAD, false)).inside.map(
    (glob) => `:(exclude,glob,icase)${glob}`,
  );
  const [diff, names, changes] = await Promise.all([
    diffText(repository, from, to, ['--full-index'], hidden),
    diffText(repository, from, to, ['--name-only', '--no-renames', '-z'], hidden),
    changesBetween(repository, from, to),
  ]);
  const shown = new Set(splitNul(names));
  const withheld = changes.flatMap(({ status, path }) => (shown.has(path) ? [] : `${status} ${path}`));
  const tests = [
    ...changedTests(changes, 'M').map((path) => `changed: ${path}`),
    ...changedTests(changes, 'D').map((path) => `deleted: ${path}`),
  ];
  const text = paragraphs(
    tests.length ? `Existing tests that it touches:\n${tests.join('\n')}` : 'It changes and deletes no existing test.',
    diff.length > LONGEST_DIFF && `The diff is too long to show whole. See the rest with: git diff ${from} ${to}`,
    withheld.length && `It changes files that you may not read:\n${clip(withheld.join('\n'), LONGEST_DIFF / 10)}`,
    diff && `The diff:\n${clip(diff, LONGEST_DIFF)}`,
    !changes.length && 'No file was changed.',
  );
  return { text, changes };
}

/** Asks an independent member, and returns its answer. Undefined if it failed. */
export async function askJudge(
  site: Site,
  question: Pick<Consultation, 'purpose' | 'parent' | 'prompt'>,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { store } = site;
  const { options } = await getTeam(store);
  const agent = options.reviewer === 'user' ? undefined : options.reviewer;
  const seat = chooseSeat({
    agent,
    usualModel: options.reviewerModel,
    parent: await getMember(store, LEAD),
    options,
    project: site.project,
  });
  return consult(store, { ...question, ...seat }, signal);
}
