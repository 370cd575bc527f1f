import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import { defaultAgent } from '../actions/seating.ts';
import { planTeam } from '../actions/start.ts';
import { GRANTS, underCeiling } from '../config/ceiling.ts';
import { readText } from '../config/files.ts';
import { flagOf } from '../config/flags.ts';
import { mergeOptions, type Options } from '../config/options.ts';
import { presetSource, presetSources } from '../config/presets.ts';
import { type Configuration, readConfiguration } from '../config/project.ts';
import { parseRule } from '../config/rules.ts';
import { usualCheck } from '../config/usual-check.ts';
import { vendorOf } from '../config/vendors.ts';
import { describeCommands, omitReplacedCommands, wouldRunUnsandboxed } from '../guard/command-trust.ts';
import { policyOf } from '../guard/member-policy.ts';
import { decideUse } from '../guard/permissions.ts';
import { isWithin } from '../host/paths.ts';
import { ifExists, Refusal } from '../host/refusal.ts';
import { oneLine, some } from '../host/text.ts';
import type { TeamStore } from '../store/store.ts';
import { briefLead } from '../team/founding.ts';
import { getMember, setMember } from '../team/members.ts';
import { getPoolTeam, type PoolTeam, setPool } from '../team/pool.ts';
import { NO_PROJECT, setProject } from '../team/projects.ts';
import { LEAD, RUNTIME, setTeam, type Workflow } from '../team/teams.ts';
import { findScript } from '../workflow/scripts.ts';

/** What a worker's operator has chosen, beside its settings files. */
export interface WorkerOptions {
  options: Options;
  /** The repositories' hooks, MCP servers, allow rules and workflow scripts may act as the worker. */
  trust: boolean;
}

/** A trusted repository can grant more, as it can on a laptop. It sets no other part of the ceiling. */
function ceilingOf({ layers }: Configuration, worker: WorkerOptions): Options {
  const parts = layers.map(({ isFolders, options }) =>
    isFolders ? Object.fromEntries(GRANTS.map((key) => [key, worker.trust ? options[key] : undefined])) : options,
  );
  return mergeOptions(...parts, worker.options);
}

/** The job's own check and setup are commands, so the worker's rules on commands bind them. */
async function refuseBarredCommands(store: TeamStore, { asked }: PoolTeam['pool'], ceiling: Options): Promise<void> {
  const { allow = [], deny = [], permissionMode: mode = 'default' } = ceiling;
  const rules = { allow: allow.map(parseRule), deny: deny.map(parseRule), ask: [], mode, lock: undefined };
  const policy = { ...(await policyOf(store, NO_PROJECT, LEAD, ceiling.sandbox === 'required')), ...rules };
  for (const key of ['check', 'setup'] as const) {
    const command = asked[key];
    const decision = command ? decideUse(policy, { tool: 'Bash', input: { command } }) : undefined;
    if (decision?.kind === 'deny' || (decision?.kind === 'ask' && mode === 'dontAsk'))
      throw new Refusal(`Its rules do not allow the job's ${flagOf(key)}: ${decision.reason} Resume with another.`);
  }
}

async function scriptOf({ workflow, pool, root }: PoolTeam, worker: WorkerOptions): Promise<Workflow | undefined> {
  if (!workflow || !pool.script) return undefined;
  if (!worker.trust) throw new Refusal('A script would run as the worker. Start the worker with --trust, then resume.');
  const { file, format } = await findScript(pool.script, root, root);
  return { ...workflow, file, format, folder: root };
}

/** A preset's text goes into the database, so only the worker's operator can name a file outside the repository. */
async function presetWithin(root: string, name: string, ceiling: Options): Promise<string> {
  const sources = await presetSources(root);
  if (name === ceiling.preset || sources.has(name.toLowerCase())) return presetSource(root, name);
  const file = await ifExists(realpath(resolve(root, name)));
  const source = file && isWithin(await realpath(root), file) ? await readText(file) : undefined;
  if (source !== undefined) return source;
  throw new Refusal(
    `There is no preset "${name}". Start a job with one of ${[...sources.keys()].join(', ')}, or with a pushed file's path from the top of the repository.`,
  );
}

/** The worker's model is for the worker's agent. Another that a job names gets it only if it is its own vendor's. */
function withoutForeignModel(wanted: Options, asked: Options, { agent, model }: Options): Options {
  if (!asked.agent || asked.model || !model || wanted.model !== model) return wanted;
  const fits = asked.agent === (agent ?? defaultAgent(model)) || model.startsWith(`${vendorOf(asked.agent).provider}/`);
  return fits ? wanted : { ...wanted, model: undefined };
}

function assertNoTrustRequired(requirements: string[]): void {
  const summaries = requirements.map((line) => oneLine(line, 80));
  if (summaries.length)
    throw new Refusal(`The repository asks for ${some(summaries, 3)}. Start the worker with --trust, then resume.`);
}

/** Gives the team this worker's settings, with the job's options on top as far as they allow. */
export async function settle(store: TeamStore, worker: WorkerOptions): Promise<void> {
  const team = await getPoolTeam(store);
  const configuration = await readConfiguration(team.root);
  if (!worker.trust) assertNoTrustRequired(configuration.claims.lines);
  const ceiling = ceilingOf(configuration, worker);
  const lead = await getMember(store, LEAD);
  const isNew = !team.pool.ceiling;
  const seat = isNew ? {} : { agent: lead.agent, model: team.pool.asked.model ?? lead.model };
  let cut: string[] = [];
  let wantsPlan = false;
  const plan = await planTeam(team.root, configuration, worker.trust, mergeOptions(team.pool.asked, seat), {
    beneath: worker.options,
    findPreset: (name) => presetWithin(team.root, name, ceiling),
    bound(wanted) {
      const bounded = underCeiling(withoutForeignModel(wanted, team.pool.asked, ceiling), ceiling);
      cut = bounded.cut;
      wantsPlan = wanted.permissionMode === 'plan';
      return bounded.options;
    },
  });
  const chosen = mergeOptions(worker.options, team.pool.asked);
  const untrustedCommands = worker.trust ? {} : omitReplacedCommands(configuration.claims.commands, chosen);
  if (await wouldRunUnsandboxed(untrustedCommands, plan.options))
    assertNoTrustRequired(describeCommands(untrustedCommands));
  await refuseBarredCommands(store, team.pool, ceiling);
  const workflow = await scriptOf(team, worker);
  const check = plan.options.check ?? (await usualCheck(team.root));

  await store.write(async (tx) => {
    const { options: before, pool } = await getPoolTeam(tx);
    // All else that the team allows beyond its last worker's rules, a person has granted.
    const granted = isNew ? [] : before.allow?.filter((rule) => !pool.ceiling?.allow?.includes(rule));
    const options = mergeOptions(plan.options, { check, allow: granted });
    const rechecked = check === before.check ? {} : { health: null, failure: null };
    await setTeam(tx, {
      options: JSON.stringify(options),
      workflow: workflow && JSON.stringify(workflow),
      ...rechecked,
    });
    await setPool(tx, { ceiling });
    await setProject(tx, { ...plan.project, untrustedCommands }, true);
    const { agent, model, priced } = plan.lead;
    await setMember(tx, LEAD, { agent, model, priced: priced && (isNew || lead.priced || !workflow) ? 1 : 0 });
    const opening = mergeOptions(options, wantsPlan ? { permissionMode: 'plan' } : {});
    if (isNew) await briefLead(tx, { ...plan, options: opening, objective: team.objective, workflow });
    if (cut.length)
      tx.emit(RUNTIME, 'hint', `this worker allows less than the job's ${some(cut)}, so its own setting holds`);
  });
}
