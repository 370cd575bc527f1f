import { underCeiling } from '../config/ceiling.ts';
import { mergeOptions, type Options } from '../config/options.ts';
import { PATH_OPTIONS, resolvePathOptions } from '../config/path-patterns.ts';
import { type Project, readConfiguration } from '../config/project.ts';
import {
  assertProviderSettingsTrusted,
  readProviderSettings,
  withProviderVariables,
} from '../config/provider-settings.ts';
import { limitToManagedGrants } from '../config/restrictions.ts';
import { expandAll } from '../config/servers.ts';
import { assertNoUntrustedCommands, omitReplacedCommands, wouldRunUnsandboxed } from '../guard/command-trust.ts';
import { trustFolder } from '../guard/trust.ts';
import { Refusal } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import type { Member } from '../store/schema.ts';
import type { TeamStore, Tx } from '../store/store.ts';
import { setGoal } from '../team/goals.ts';
import { isHeld, refuseIfHeld } from '../team/hold.ts';
import { isElsewhere, refuseElsewhere } from '../team/machines.ts';
import { getMember, isGone, listMembers, roleOf, setMember } from '../team/members.ts';
import { setPool } from '../team/pool.ts';
import { getProject, setProject } from '../team/projects.ts';
import { getTeam, LEAD, setTeam, type Team, USER } from '../team/teams.ts';
import { chooseSeat } from './seating.ts';
import { checkOptions } from './start.ts';

/** A change to one of these options can change the result of the check. */
const CHECK_OPTIONS = ['setup', 'sandbox', 'allowHost', 'denyHost', 'passEnv', ...PATH_OPTIONS] as const;

/** Where the team's keys and agents are on another machine, only that one can say whether a model will run. */
async function reviseFromAfar(
  tx: Tx,
  team: Team,
  changes: Options,
): Promise<{ options: Options; lead: Partial<Member> }> {
  if (changes.model && (isHeld(team) || !team.pool))
    throw new Refusal(`Team ${team.name} runs on another machine. Stop it, then resume it with --model.`);
  if (changes.permissionMode && (await getProject(tx)).forbiddenModes.includes(changes.permissionMode))
    throw new Refusal(`Its settings disable the mode ${changes.permissionMode}. Choose another.`);
  if (team.pool) await setPool(tx, { asked: mergeOptions(team.pool.asked, changes) });
  const { ceiling } = team.pool ?? {};
  if (!ceiling) return { options: mergeOptions(team.options, changes), lead: {} };
  const { options, cut } = underCeiling(changes, ceiling);
  // A paused team may go to a worker that allows more.
  if (cut.length && isHeld(team))
    throw new Refusal(`The team's worker does not allow that ${some(cut)}. Ask for less.`);
  const allowed = Object.entries(options).filter(([key]) => Object(changes)[key] !== undefined);
  return { options: mergeOptions(team.options, Object.fromEntries(allowed)), lead: {} };
}

async function reviseHere(tx: Tx, team: Team, changes: Options): Promise<{ options: Options; lead: Partial<Member> }> {
  const options = mergeOptions(team.options, resolvePathOptions(changes, team.root));
  const lead = await getMember(tx, LEAD);
  const project = await getProject(tx);
  const [notice] = limitToManagedGrants(changes, project.managedGrants).notices;
  if (notice) throw new Refusal(`The ${notice}. Leave it out.`);
  const { model, priced } = withProviderVariables((await readProviderSettings(team.root)).all, () => {
    const wanted = changes.model
      ? chooseSeat({ agent: lead.agent, model: changes.model, parent: lead, options, project }).model
      : lead.model;
    return checkOptions({ ...options, model: wanted }, project);
  });
  return { options: { ...options, model }, lead: { model, priced: priced && (lead.priced || !team.workflow) ? 1 : 0 } };
}

/** Lays new options over the team's own. Rules, modes, limits and the lead's model bind a running team at once. */
export async function reviseOptions(tx: Tx, changes: Options): Promise<void> {
  const team = await getTeam(tx);
  const { options, lead: seat } = await (team.pool || isElsewhere(tx, team) ? reviseFromAfar : reviseHere)(
    tx,
    team,
    changes,
  );
  const lead = await getMember(tx, LEAD);
  if (!Object.keys(changes).length) return;
  if (changes.review && !team.gitDir)
    throw new Refusal('--review needs worktrees, which this team has not. Leave it out.');
  const plan = changes.permissionMode ? (changes.permissionMode === 'plan' ? 'required' : null) : lead.plan;
  await setMember(tx, LEAD, {
    ...seat,
    plan: lead.plan === 'sent' ? 'sent' : plan,
  });
  const rechecked =
    options.check === team.options.check && !CHECK_OPTIONS.some((key) => changes[key])
      ? {}
      : { health: null, failure: null };
  await setTeam(tx, { options: JSON.stringify(options), ...rechecked });
  if (changes.goal) await setGoal(tx, changes.goal);
  else if (changes.review && !team.goal && !team.workflow) await setGoal(tx, team.objective, { isRequest: true });
  tx.emit(
    USER,
    'team.revised',
    `the user sets ${Object.entries(changes)
      .map(([key, value]) => `${key} to ${value}`)
      .join(', ')}`,
    { changes },
  );
}

/**
 * Refuses to resume if the directory's provider variables, or its commands with no sandbox, lack trust. Returns the
 * fields of the team's project that change.
 */
async function checkTrust(store: TeamStore, team: Team, changes: Options, trust: boolean): Promise<Partial<Project>> {
  if (trust) {
    const { claims, provider } = await readConfiguration(team.root);
    await trustFolder(store.all, team.root, claims);
    return { untrustedCommands: {}, providerDigest: provider.directoryDigest };
  }
  const project = await getProject(store);
  assertProviderSettingsTrusted(await readProviderSettings(team.root), project.providerDigest);
  if (!Object.keys(project.untrustedCommands ?? {}).length) return {};
  const untrustedCommands = omitReplacedCommands(project.untrustedCommands ?? {}, changes);
  if (await wouldRunUnsandboxed(untrustedCommands, mergeOptions(team.options, changes)))
    assertNoUntrustedCommands(untrustedCommands);
  return { untrustedCommands };
}

/** Before a resume: takes new options, and checks that the members can still run. `trust` is the user's `--trust`. */
export async function reviseTeam(store: TeamStore, changes: Options, trust = false): Promise<void> {
  const stored = await getTeam(store);
  const isLocal = !stored.pool && !isElsewhere(store, stored);
  const projectChanges = isLocal && !isHeld(stored) ? await checkTrust(store, stored, changes, trust) : {};
  return store.write(async (tx) => {
    const team = await getTeam(tx);
    refuseIfHeld(team);
    refuseElsewhere(tx, team);
    await reviseOptions(tx, changes);
    if (team.pool) return;
    const [{ options }, project] = [await getTeam(tx), await getProject(tx)];
    const members = (await listMembers(tx)).filter((member) => !isGone(member));
    withProviderVariables((await readProviderSettings(team.root)).all, () => {
      for (const member of members)
        chooseSeat({
          agent: member.agent,
          model: member.model,
          options,
          project,
          env: expandAll(roleOf(project, member)?.env),
        });
    });
    if (Object.keys(projectChanges).length) await setProject(tx, { ...project, ...projectChanges }, !!store.all.url);
  });
}
