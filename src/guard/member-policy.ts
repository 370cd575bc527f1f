import { join } from 'node:path';
import { asMode, lowestMode } from '../config/modes.ts';
import type { Project } from '../config/project.ts';
import { limitToManagedGrants } from '../config/restrictions.ts';
import { parseRestriction, parseRule, type Rule } from '../config/rules.ts';
import { scratchFolder, treesFolder } from '../host/paths.ts';
import type { Member } from '../store/schema.ts';
import type { TeamStore } from '../store/store.ts';
import { workingFolder } from '../team/briefing.ts';
import { getMember, isAwaitingPlan, roleOf, treeOwner } from '../team/members.ts';
import { getTeam, type Team } from '../team/teams.ts';
import type { Policy } from './policy.ts';
import { matchesTool } from './rules.ts';

/** In auto mode these would let any code past the model that judges. */
const isBroad = ({ tool, specifier }: Rule) =>
  tool === '*' ||
  (matchesTool(tool, 'Bash') &&
    (!specifier ||
      /^((ba|z)?sh|node|deno|python\d?|ruby|perl|npx|eval|env|xargs|sudo|(npm|pnpm|yarn|bun)( run| exec)?)[ :]?\*$/.test(
        specifier,
      )));

function lockOf({ options }: Team, member: Member): Policy['lock'] {
  if (member.kind === 'lead' && options.delegate) return 'delegate';
  return member.readOnly ? 'role' : isAwaitingPlan(member) ? 'plan' : undefined;
}

/** From the store, so that a change of mode, an approved plan or a new rule binds the very next call. */
export async function policyOf(
  store: TeamStore,
  project: Project,
  name: string,
  isSandboxed: boolean,
): Promise<Policy> {
  const team = await getTeam(store);
  const member = await getMember(store, name);
  const role = roleOf(project, member);
  const {
    allow = [],
    ask = [],
    deny = [],
    permissionMode = 'default',
  } = limitToManagedGrants(team.options, project.managedGrants).options;
  // Plan mode is a lock on the lead. Once that is lifted, the team works as it does by default.
  const mode = lowestMode(permissionMode === 'plan' ? 'default' : permissionMode, asMode(member.mode));
  return {
    allow: allow.map(parseRule).filter((rule) => mode !== 'auto' || !isBroad(rule)),
    ask: ask.map(parseRestriction),
    deny: [...deny, ...(role?.disallowedTools ?? [])].map(parseRestriction),
    only: role?.tools?.map(parseRule),
    mode,
    folder: workingFolder(store, team, member),
    root: team.root,
    home: store.home,
    trees: treesFolder(store.home, team.name),
    scratch: join(scratchFolder(store.home, team.name), treeOwner(member)),
    readable: project.readable,
    lock: lockOf(team, member),
    isSandboxed,
    hasManagedRulesOnly: !!project.managedGrants?.allow,
    ...project.restrictions,
  };
}
