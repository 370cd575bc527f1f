import { flagOf } from '../config/flags.ts';
import { checkIneffectiveRules } from '../config/ineffective-rules.ts';
import { mergeOptions, type Options } from '../config/options.ts';
import { resolvePathOptions } from '../config/path-patterns.ts';
import { parsePreset, presetSource } from '../config/presets.ts';
import { type Claims, type Configuration, type Project, readConfiguration } from '../config/project.ts';
import { assertNoProviderSwitch, type ProviderSettings, withProviderVariables } from '../config/provider-settings.ts';
import { assertManagedSandbox, limitToManagedGrants } from '../config/restrictions.ts';
import { BUILTIN } from '../config/vendors.ts';
import { rootOf } from '../git/repository.ts';
import { describeCommands, omitReplacedCommands, wouldRunUnsandboxed } from '../guard/command-trust.ts';
import { getUntrustedCommands, trustFolder, trustOf } from '../guard/trust.ts';
import { rejectSecrets } from '../host/placeholders.ts';
import { Refusal } from '../host/refusal.ts';
import { oneLine, some } from '../host/text.ts';
import type { Store } from '../store/store.ts';
import { type Asker, foundTeam } from '../team/founding.ts';
import type { Workflow } from '../team/teams.ts';
import { foundInPool, type Remote } from './queueing.ts';
import { chooseSeat, seatHints } from './seating.ts';

/** A folder asks for things that the person has not agreed to. */
export class Untrusted extends Refusal {
  readonly claims: Claims;

  constructor(claims: Claims, hasChanged: boolean) {
    const asks = some(
      claims.lines.map((line) => oneLine(line, 80)),
      3,
    );
    super(
      `This folder${hasChanged ? "'s settings have changed since you trusted it, and ask" : ' asks'} for ${asks}. Review that with \`ropeteam doctor\`, then pass --trust.`,
    );
    this.claims = claims;
  }
}

/** Returns the lead's seat, once everything in the options is known to work. */
export function checkOptions(options: Options, project: Project) {
  const { agent, model, teammateAgent, teammateModel, permissionMode, reviewer } = options;
  if (permissionMode && project.forbiddenModes.includes(permissionMode)) {
    throw new Refusal(`Your settings disable the mode ${permissionMode}. Choose another --permission-mode.`);
  }
  assertManagedSandbox(options, project.managedSandbox);
  // The store masks secrets, so an option that has one would be used with a placeholder in its place.
  for (const [key, value] of Object.entries(options)) if (key !== 'goal') rejectSecrets(flagOf(key), `${value}`);
  const lead = chooseSeat({ agent, model, options, project });
  if (teammateAgent || teammateModel)
    chooseSeat({ agent: teammateAgent, usualModel: teammateModel, parent: lead, options, project });
  if (options.reviewerModel || (reviewer && reviewer !== 'user')) {
    chooseSeat({
      agent: reviewer === 'user' ? undefined : reviewer,
      usualModel: options.reviewerModel,
      parent: lead,
      options,
      project,
    });
  }
  return lead;
}

/** Unless the user chose it, another provider's key or agent CLI must not draw requests away from the configured provider. */
export function checkDefaultProvider(
  options: Options,
  lead: { agent: string; model: string },
  { all, hasApiKeyHelper }: ProviderSettings,
): void {
  const isBuiltin = lead.agent === BUILTIN;
  // A size such as `sonnet` names no provider.
  const isChosen = isBuiltin
    ? options.model && lead.model.endsWith(options.model.replace(/^\w+\//, '/'))
    : options.agent;
  if (isChosen || lead.agent === 'claude') return;
  assertNoProviderSwitch();
  const setting = all.ANTHROPIC_BASE_URL ? 'ANTHROPIC_BASE_URL' : hasApiKeyHelper && 'apiKeyHelper';
  if (setting && !lead.model.startsWith('anthropic/'))
    throw new Refusal(
      `Your settings have ${setting}, but no key that ropeteam can use. Set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN, or pass --agent claude or ${isBuiltin ? '--model' : '--agent'} ${lead.model}.`,
    );
}

export interface Start {
  name?: string;
  objective: string;
  folder: string;
  /** On top of the settings files'. */
  options: Options;
  workflow?: Workflow;
  asker?: Asker;
  /** The person trusts the folder as it is now. */
  trust?: boolean;
  /** A worker is to run it. */
  remote?: Remote;
}

/** On a worker: its own options, which lie beneath the job's, and what keeps the result within them. */
interface Bounds {
  beneath?: Options;
  bound?(wanted: Options): Options;
  findPreset?(name: string): Promise<string>;
}

/** What a team would start with: the settings files' options, a preset's on top, and then those that were chosen. */
export async function planTeam(
  root: string,
  configuration: Configuration,
  isTrusted: boolean,
  chosen: Options,
  { beneath = {}, bound = (wanted) => wanted, findPreset = (name) => presetSource(root, name) }: Bounds = {},
) {
  const project = await configuration.project(isTrusted);
  const usual = mergeOptions(configuration.options, beneath);
  const { preset: name } = mergeOptions(usual, chosen);
  const preset = name ? await parsePreset(name, await findPreset(name)) : undefined;
  const implied = chosen.reviewer === 'user' ? { review: true } : {};
  const requested = bound(resolvePathOptions(mergeOptions(usual, preset?.options ?? {}, implied, chosen), root));
  const { options, notices } = limitToManagedGrants(requested, project.managedGrants);
  const lead = withProviderVariables(configuration.provider.all, () => {
    const selection = checkOptions(options, project);
    checkDefaultProvider(options, selection, configuration.provider);
    return selection;
  });
  return {
    options: { ...options, agent: lead.agent, model: lead.model },
    project,
    warnings: [
      ...configuration.warnings,
      ...notices,
      ...checkIneffectiveRules(options, project, configuration.layers),
      ...seatHints(options, lead),
    ],
    method: preset?.text,
    lead,
  };
}

/** Records a new team, and returns its name. A runner does the rest. */
export async function startTeam(store: Store, start: Start): Promise<string> {
  rejectSecrets('--args', JSON.stringify(start.workflow?.args ?? null), 'Have the script read it from process.env.');
  if (start.remote) return foundInPool(store, start, start.remote);
  const root = await rootOf(start.folder);
  const configuration = await readConfiguration(root);
  const { claims } = configuration;
  if (start.trust) await trustFolder(store, root, claims);
  const trust = await trustOf(store, root, claims);
  const untrustedCommands = omitReplacedCommands(await getUntrustedCommands(store, root, claims), start.options);
  const isUnsandboxed = await wouldRunUnsandboxed(
    untrustedCommands,
    mergeOptions(configuration.options, start.options),
  );
  const lines = [
    ...(trust === 'trusted' ? [] : claims.lines),
    ...(isUnsandboxed ? describeCommands(untrustedCommands) : []),
  ];
  if (lines.length) throw new Untrusted({ ...claims, lines }, trust !== 'new');
  const plan = await planTeam(root, configuration, trust === 'trusted', start.options);
  return foundTeam(store, { ...start, ...plan, project: { ...plan.project, untrustedCommands } });
}
