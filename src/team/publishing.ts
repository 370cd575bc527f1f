import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { branchOf } from '../git/branch.ts';
import { isAncestor, mergeCommits, mergeFrom, resolveCommit, treeOf } from '../git/commits.ts';
import { git, gitAsks } from '../git/git.ts';
import { fetchBranches, hostingTokens, remoteBranch } from '../git/remote.ts';
import { replayCommits } from '../git/replay.ts';
import { openRepository, type Repository } from '../git/repository.ts';
import { publicCommit } from '../git/signing.ts';
import { explain, hasCode, Refusal } from '../host/refusal.ts';
import { clip, oneLine, some } from '../host/text.ts';
import type { TeamStore } from '../store/store.ts';
import { branchSpan } from './delivery.ts';
import { findStartRecord, listUpstreams, resolveSource, selectRewritten } from './own-work.ts';
import { cloneOf, isInPool } from './pool.ts';
import { setTeam, type Team, USER } from './teams.ts';

/** GitHub takes 65,536 characters. */
const LONGEST_BODY = 60_000;

async function gh(cwd: string, args: string[], input = ''): Promise<string> {
  const running = promisify(execFile)('gh', args, { cwd, timeout: 120_000 });
  running.child.stdin?.on('error', () => running.child.stdin?.destroy()).end(input);
  try {
    return (await running).stdout.trim();
  } catch (error) {
    if (hasCode(error, 'ENOENT'))
      throw new Refusal('gh was not found. Install the GitHub CLI, then run `gh auth login`.');
    throw new Refusal(`gh failed: ${oneLine(Object(error).stderr || explain(error), 400)}`);
  }
}

/** The user's current commit, if they have rewritten one that the team's branch is based on. */
async function findRewrittenHead(store: TeamStore, team: Team, repository: Repository): Promise<string | undefined> {
  const head = team.pool ? undefined : await resolveCommit({ path: team.root }, 'HEAD');
  const upstreams = await listUpstreams(store, team);
  // After a start with uncommitted changes, only the history of the newest snapshot is published.
  const published = team.startedDirty ? upstreams.slice(-1) : upstreams;
  const [rewritten] = await selectRewritten(team, published, repository, head);
  if (!rewritten) return undefined;
  const replacement = (await resolveSource(team, rewritten.source)) ?? head;
  if (replacement) return replacement;
  throw new Refusal(
    `The team's base, ${rewritten.commit.slice(0, 7)}, is on no branch. Rebase its work with: ropeteam sync ${team.name} --ref BRANCH`,
  );
}

/**
 * What may be published. If the team started from uncommitted work, that is its own change alone, as one commit. If the
 * user has rewritten its base, it is the team's own commits, replayed onto the new history.
 */
async function publishable(
  store: TeamStore,
  repository: Repository,
  team: Team,
  { start, tip }: { start: string; tip: string },
): Promise<string> {
  const rewrittenHead = await findRewrittenHead(store, team, repository);
  if (!team.startedDirty && !rewrittenHead) return tip;
  const onto = rewrittenHead ?? `${start}^`;
  const merge = await mergeFrom(repository, start, onto, tip);
  const { tree } = merge;
  const editedPaths = (await findStartRecord(store, team))?.editedPaths ?? [];
  const conflicts = editedPaths.length ? editedPaths : merge.conflicts;
  if (conflicts.length) {
    const cause =
      rewrittenHead && !editedPaths.length
        ? 'conflicts with the history that you rewrote. Run'
        : 'rests on your uncommitted changes, which pr never publishes. Commit them, then run';
    throw new Refusal(`The team's work in ${some(conflicts)} ${cause}: ropeteam sync ${team.name}`);
  }
  const parent = team.startedDirty ? onto : (await replayCommits(repository, { base: start, tip, onto })).head;
  if (parent !== onto && tree === (await treeOf(repository, parent))) return parent;
  return publicCommit(repository, tree, [parent], oneLine(team.objective, 72));
}

/** It replaces only what it pushed itself. The remote's branch may be gone, as after a merge, or hold others' commits. */
async function push({ name, published }: Team, root: string, remote: string, commit: string): Promise<void> {
  // The push is the person's own act, so it has their tokens.
  const where = { path: root, env: hostingTokens() };
  const branch = branchOf(name);
  const ref = `refs/heads/${branch}`;
  const [theirs] = (await git(where, ['ls-remote', '--', remote, ref])).split('\t');
  if (
    theirs &&
    theirs !== published &&
    !((await resolveCommit(where, theirs)) && (await isAncestor(where, theirs, commit)))
  ) {
    throw new Refusal(
      `${branch} on ${remote} has commits that the team's branch lacks. Merge them into your ${branch}, or delete the one on ${remote}.`,
    );
  }
  await git(where, [
    'push',
    '--quiet',
    '--no-follow-tags',
    `--force-with-lease=${ref}:${theirs}`,
    '--',
    remote,
    `${commit}:${ref}`,
  ]);
}

/** In a code fence, nothing that an agent wrote can mention anyone, link anywhere or close an issue. */
function fenced(text: string): string {
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}text\n${text}\n${fence}\n`;
}

async function headOf(repository: Repository, team: Team, branch: string): Promise<string | undefined> {
  if (!isInPool(team)) return resolveCommit(repository, `refs/heads/${branch}`);
  await fetchBranches(cloneOf(team));
  return remoteBranch(cloneOf(team), branch);
}

export interface PullRequest {
  report: string;
  remote?: string;
  into?: string;
  draft?: boolean;
}

/** Pushes the team branch and opens a pull request, or updates the one that is open. */
export async function publish(store: TeamStore, request: PullRequest): Promise<{ text: string; url: string }> {
  const { team, gitDir, start, tip } = await branchSpan(store);
  if (start === tip)
    throw new Refusal(`Team ${team.name} has changed nothing, so there is nothing to open a pull request for.`);
  const repository = await openRepository(gitDir);
  // For a team of the pool, this machine has only a bare clone.
  const root = team.pool ? gitDir : team.root;
  const into = request.into ?? team.startBranch;
  const remote =
    request.remote ?? (into && (await gitAsks(repository, ['config', `branch.${into}.remote`]))) ?? 'origin';
  if (!(await git(repository, ['remote'])).split('\n').includes(remote))
    throw new Refusal(`There is no remote "${remote}". Add one, or name one with --remote.`);
  const commit = await publishable(store, repository, team, { start, tip });
  const branch = branchOf(team.name);
  const open = await gh(root, [
    'pr',
    'list',
    `--head=${branch}`,
    '--state=open',
    '--json=url',
    '--jq=.[0].url // empty',
  ]);

  await push(team, root, remote, commit);
  await store.write((tx) => setTeam(tx, { published: commit }));

  const body = fenced(clip(request.report, LONGEST_BODY));
  const details = [
    `--head=${branch}`,
    `--title=${oneLine(team.objective, 72)}`,
    ...(into ? [`--base=${into}`] : []),
    ...(request.draft ? ['--draft'] : []),
  ];
  const printed = await gh(
    root,
    open ? ['pr', 'edit', open, '--body-file=-'] : ['pr', 'create', ...details, '--body-file=-'],
    body,
  );
  const url = open || (printed.split('\n').at(-1) ?? '');
  const target = into && (await headOf(repository, team, into));
  const { conflicts } = target ? await mergeCommits(repository, target, commit) : { conflicts: [] };
  const warning = conflicts.length
    ? `\nIt conflicts with ${into} in ${some(conflicts)}. Have the team resolve that with: ropeteam sync ${team.name}`
    : '';
  await store.write(async (tx) =>
    tx.emit(USER, 'team.published', `the user ${open ? 'updates' : 'opens'} ${url}`, { url, commit }),
  );
  return { text: `${open ? 'Updated' : 'Opened'} ${url}${warning}`, url };
}
