import { resolveCommit } from '../git/commits.ts';
import { git } from '../git/git.ts';
import { fetchBranches, remoteBranch } from '../git/remote.ts';
import { type Checkout, openRepository } from '../git/repository.ts';
import { explain } from '../host/refusal.ts';
import type { Scope } from '../store/store.ts';
import { deriveMergeState, findTargetCheckout, readCheckoutState } from './merge-state.ts';
import { cloneOf, type PoolTeam } from './pool.ts';
import type { Team } from './teams.ts';

/** `clean` deletes a team's branch only while another ref holds its work. */

/** No member's name, which labels its saved work, has a dot. */
export const MERGED_REF_LABEL = 'merged.tip';

export interface Retention {
  /** Why the branch must stay, if it must. */
  keepReason?: string;
  /** The work is merged, but perhaps no commit of the user's has it unedited, so the tip is saved to a ref. */
  needsRef?: boolean;
}

const NOT_MERGED: Retention = { keepReason: 'it is not merged' };

async function decideForCheckout(scope: Scope, team: Team, tip: string, checkout: Checkout): Promise<Retention> {
  const [where, head] = await Promise.all([openRepository(checkout.commonDir), resolveCommit(checkout, 'HEAD')]);
  if (!head || !(await resolveCommit(where, tip))) return NOT_MERGED;
  const isInHead = async (path?: string) => (await deriveMergeState(scope, team, tip, { where, path, head })).isMerged;
  const isExact = await isInHead();
  if (!isExact && !(team.startedDirty && (await isInHead(checkout.path)))) {
    const isInFiles = team.startedDirty && (await readCheckoutState(scope, team, tip, checkout))?.isMerged;
    return isInFiles ? { keepReason: 'its merge is not committed yet' } : NOT_MERGED;
  }
  const refs = await git(where, ['for-each-ref', '--format=%(refname)', `--contains=${head}`, 'refs/heads']);
  if (refs.split('\n').every((ref) => !ref || ref.startsWith('refs/heads/ropeteam/')))
    return { keepReason: 'it is merged only into a detached HEAD' };
  return { needsRef: !isExact };
}

/** For the branch at `tip`, and the checkout that `directory` selects. Any error means that the branch stays. */
export async function decideRetention(scope: Scope, team: Team, tip: string, directory: string): Promise<Retention> {
  if (tip === team.start) return {};
  if (team.outcome !== 'done') return { keepReason: 'the team is not done' };
  try {
    return await decideForCheckout(scope, team, tip, await findTargetCheckout(scope, team, directory));
  } catch (error) {
    return { keepReason: `${NOT_MERGED.keepReason} here. ${explain(error)}` };
  }
}

/** The work of a pool team is merged in the clone at `directory`, or on the remote, as a pull request is. */
export async function decidePoolRetention(scope: Scope, team: PoolTeam, directory: string): Promise<Retention> {
  const { tip, start, startBranch } = team;
  if (!tip || tip === start) return {};
  await fetchBranches(cloneOf(team));
  const head = startBranch && (await resolveCommit(team, tip)) && (await remoteBranch(cloneOf(team), startBranch));
  const where = await openRepository(team.gitDir);
  if (head && (await deriveMergeState(scope, team, tip, { where, head })).isMerged) return {};
  return decideRetention(scope, team, tip, directory);
}
