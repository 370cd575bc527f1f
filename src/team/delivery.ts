import { branchOf, readBranch } from '../git/branch.ts';
import { isAncestor } from '../git/commits.ts';
import { Refusal } from '../host/refusal.ts';
import type { Scope } from '../store/store.ts';
import { refuseElsewhere } from './machines.ts';
import { ownBase } from './own-work.ts';
import { fetchIfMissing } from './pool.ts';
import { getTeam } from './teams.ts';

/** A team's branch, from its start to its tip, with any commits that the person has added. */
export async function branchSpan(scope: Scope) {
  const team = await getTeam(scope);
  const { name, gitDir, start, tip, pool } = team;
  refuseElsewhere(scope, team);
  if (pool && !tip) throw new Refusal(`No worker has started team ${name} yet, so it has no branch. Try again later.`);
  if (!gitDir || !start || !tip) {
    throw new Refusal(`Team ${name} has no branch: it works in your folder, so its changes are already there.`);
  }
  await fetchIfMissing(team, tip);
  const { commit = tip } = (pool ? undefined : await readBranch({ gitDir }, name)) ?? {};
  if (commit === tip || (await isAncestor({ gitDir }, tip, commit)))
    return { team, gitDir, start: await ownBase(scope, team, gitDir), tip: commit };
  throw new Refusal(
    `${branchOf(name)} was rewritten outside ropeteam. Use git on it, or put it back: git branch -f ${branchOf(name)} ${tip}`,
  );
}
