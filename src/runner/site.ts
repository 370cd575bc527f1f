import type { Project } from '../config/project.ts';
import { activateProviderSettings } from '../config/provider-settings.ts';
import { BUILTIN } from '../config/vendors.ts';
import { type InspectedCheckout, inspectCheckouts } from '../git/nested-repositories.ts';
import { findProvisions, type Provisions } from '../git/provisions.ts';
import { openRepository, type Repository } from '../git/repository.ts';
import { assertNoUntrustedCommands } from '../guard/command-trust.ts';
import { describeUnenforcedOption, SANDBOX_OFF } from '../guard/sandbox/enforcement.ts';
import { openSandbox, type Sandbox } from '../guard/sandbox/sandbox.ts';
import { keepSecret } from '../host/environment.ts';
import { once } from '../host/serial.ts';
import { some } from '../host/text.ts';
import { Outages } from '../models/outages.ts';
import { resolveModel } from '../models/providers.ts';
import { warmUp } from '../models/request.ts';
import type { TeamStore } from '../store/store.ts';
import type { Ending } from '../team/advance.ts';
import { type Drafts, draftWriter } from '../team/drafts.ts';
import { getMember } from '../team/members.ts';
import { type Ports, takePorts } from '../team/ports.ts';
import { getProject } from '../team/projects.ts';
import { getTeam, LEAD, RUNTIME, type Team } from '../team/teams.ts';
import type { Mirror } from './mirror.ts';

/** What every part of one run shares. */
export interface Site {
  store: TeamStore;
  /** As it was when the run began: good for its name, root and options, and not for its tip. */
  team: Team;
  project: Project;
  /** Missing where members share the checkout. */
  repository?: Repository;
  provisions(): Promise<Provisions>;
  sandbox?: Sandbox;
  /** The user's checkout and the repositories nested in it. Their credentials are masked. */
  checkouts: InspectedCheckout[];
  /** Set for a team of the pool. */
  mirror?: Mirror;
  ports: Ports;
  outages: Outages;
  drafts: Drafts;
  /** Aborts when the run ends. */
  signal: AbortSignal;
  /** A person can answer from elsewhere, so waiting for one does not end the run. */
  canAsk: boolean;
  /** For work in the background: its error ends the run, and the run's end waits for it. */
  track(work: Promise<unknown>): void;
}

/** Thrown by any part of a run to end all of it. */
export class Halt extends Error {
  readonly ending: Ending;

  constructor(ending: Ending) {
    super(ending.reason);
    this.ending = ending;
  }
}

const hint = (store: TeamStore, text: string) => store.write(async (tx) => tx.emit(RUNTIME, 'hint', text));

async function sandboxFor(store: TeamStore, { options }: Team, project: Project): Promise<Sandbox | undefined> {
  const requireEnforceable = (cause: string) => {
    const reason = describeUnenforcedOption(options, cause);
    if (reason) throw new Halt({ outcome: 'waiting', reason });
  };
  if (options.sandbox === 'off') {
    requireEnforceable(SANDBOX_OFF);
    return undefined;
  }
  const denied = new Set<string>();
  const reportDenial = (host: string) => {
    if (denied.has(host) || denied.add(host).size > 100) return;
    // The command has the same words in its own output, so a failure to log them loses nothing.
    void Promise.allSettled([
      store.write(async (tx) =>
        tx.emit(RUNTIME, 'network.denied', `the sandbox blocks ${host}; allow it with --allow-host ${host}`, { host }),
      ),
    ]);
  };
  const sandbox = await openSandbox(options.allowHost ?? [], reportDenial, {
    denyHost: options.denyHost,
    excludesRegistries: !!project.managedGrants?.allowHost,
  });
  if (!('missing' in sandbox)) return sandbox;
  if (options.sandbox === 'required')
    throw new Halt({ outcome: 'waiting', reason: `The sandbox is required, and does not work: ${sandbox.missing}` });
  requireEnforceable(`It does not work: ${sandbox.missing}`);
  await hint(
    store,
    'there is no sandbox here, so shell commands need a rule or your approval; `ropeteam doctor` has the fix',
  );
  return undefined;
}

export async function openSite(
  store: TeamStore,
  run: Pick<Site, 'signal' | 'canAsk' | 'track' | 'mirror'> & Partial<Pick<Site, 'team' | 'project'>>,
): Promise<Site> {
  const team = run.team ?? (await getTeam(store));
  const project = run.project ?? (await getProject(store));
  await activateProviderSettings(team.root, project.providerDigest);
  for (const env of [project.env, ...Object.values(project.servers).map((server) => server.env ?? {})]) keepSecret(env);
  const { agent, model } = await getMember(store, LEAD);
  const [repository, checkouts, sandbox] = await Promise.all([
    team.gitDir ? openRepository(team.gitDir) : undefined,
    inspectCheckouts(team.root, !team.gitDir),
    sandboxFor(store, team, project),
    // A fault shows again at the first request.
    Promise.allSettled([agent === BUILTIN && Promise.resolve(model).then(resolveModel).then(warmUp)]),
  ]);
  if (!sandbox) assertNoUntrustedCommands(project.untrustedCommands);
  const provisions = once(async () => {
    const found = await findProvisions(team.root);
    if (found.missing.length && !team.options.setup) {
      await hint(
        store,
        `worktrees lack your ignored ${some(found.missing)}; if the team needs that, use .worktreeinclude or --setup`,
      );
    }
    return found;
  });
  return {
    store,
    team,
    project,
    repository,
    provisions,
    sandbox,
    checkouts,
    ports: await store.write(takePorts),
    outages: new Outages(),
    drafts: draftWriter(store, run.track),
    ...run,
  };
}
