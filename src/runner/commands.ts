import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findRebuildCommand, needsPrepareScript, recordSetupOutput } from '../git/build-output.ts';
import { findHook } from '../git/hooks.ts';
import { copyIncluded, copyModules, dueSetup, providing, setUp } from '../git/provisions.ts';
import type { Repository, Tree } from '../git/repository.ts';
import { runCommand, shellCommand } from '../host/processes.ts';
import { Refusal } from '../host/refusal.ts';
import { clip, oneLine, shellQuote } from '../host/text.ts';
import { getTeam, RUNTIME } from '../team/teams.ts';
import { Worktree } from '../team/worktree.ts';
import { isCheckWorktree } from '../team/worktree-records.ts';
import { describeWithheldVariables, environmentOf } from './command-environment.ts';
import { confined } from './confinement.ts';
import type { Site } from './site.ts';

const OUTPUT_KEPT = 12_000;
/** Test results are parsed from this many characters of output. */
const MAX_PARSED_OUTPUT = 32_000_000;

export interface CommandResult {
  passed: boolean;
  /** Its output, and for a failure how it failed. */
  text: string;
  /** The output alone, not shortened. */
  output: string;
  /** It ran to its end. One that could not start, or never ended, says nothing about the code. */
  isVerdict: boolean;
}

/** Runs a check or a setup command, which is members' code, in the worktree `name`. */
export async function runProjectCommand(
  site: Site,
  name: string,
  cwd: string,
  command: string,
  { label = `\`${command}\``, isSetup = false } = {},
): Promise<CommandResult> {
  const { checkMinutes = 20 } = site.team.options;
  const launch = { argv: shellCommand(command), cwd, env: { CI: 'true', ...environmentOf(site, name) } };
  const { argv, ...place } = await confined(site, name, launch, isSetup);
  const options = {
    ...place,
    signal: site.signal,
    timeoutMs: Math.ceil(checkMinutes * 60_000),
    most: MAX_PARSED_OUTPUT,
  };
  const { code, stdout: output, stderr, timedOut } = await runCommand(argv, options);
  const stdout = clip(output, OUTPUT_KEPT);
  if (code === 0 && !timedOut) return { passed: true, text: stdout, output, isVerdict: true };
  const cannotStart = code === 126 || code === 127;
  const how = timedOut
    ? `did not end within ${checkMinutes} minutes (--check-minutes)`
    : `${cannotStart ? 'could not start' : 'failed'} (exit ${code})`;
  const isFenced =
    site.sandbox && /Read-only file system|EROFS|ECONNREFUSED|Connection refused|sandbox blocks|EAI_AGAIN/.test(stdout);
  const hint =
    site.sandbox?.getHint(name, stdout + stderr) ??
    (isFenced && 'It ran in the sandbox. The user can open that with --allow-host HOST, or --sandbox off.');
  const note = hint ? `\n[${hint}]` : '';
  return {
    passed: false,
    text:
      `${label} ${how}.\n${stdout}${stderr}`.trim() +
      note +
      describeWithheldVariables(place.env, `${command}\n${stdout}${stderr}`),
    output,
    isVerdict: !timedOut && !cannotStart,
  };
}

/** The user's git hook of this name, unless there is none or they are switched off. */
export function gitHook({ repository, team }: Site, hook: string): string | undefined {
  return repository && team.options.gitHooks !== 'off' ? findHook(repository, team.root, hook) : undefined;
}

/** A git hook runs members' code, and so runs as a check does. Returns how it failed, if it did. */
export async function runGitHook(site: Site, name: string, cwd: string, hook: string, args: string[]) {
  const path = gitHook(site, hook);
  if (!path) return undefined;
  const command = [path, ...args].map(shellQuote).join(' ');
  const { passed, text } = await runProjectCommand(site, name, cwd, command, { label: `The user's git hook ${hook}` });
  return passed ? undefined : text;
}

const checkedOutFile = (tree: Tree) => join(tree.gitDir, 'ropeteam-checked-out');

/** The gate tree loses what the hook made at each checkout, so there it is always due. */
const isPostCheckoutDue = (site: Site, tree: Tree, name: string) =>
  !!gitHook(site, 'post-checkout') && (isCheckWorktree(name) || !existsSync(checkedOutFile(tree)));

async function runPostCheckout(site: Site, { tree, base }: Worktree, name: string): Promise<void> {
  const isFirst = !existsSync(checkedOutFile(tree));
  const run = async () => {
    const failure = await runGitHook(site, name, tree.path, 'post-checkout', ['0'.repeat(base.length), base, '1']);
    if (failure && isFirst)
      await site.store.write(async (tx) =>
        tx.emit(RUNTIME, 'hint', `${name}'s worktree is used all the same. ${oneLine(failure, 300)}`),
      );
  };
  await (isCheckWorktree(name) ? run() : providing(tree, run));
  await writeFile(checkedOutFile(tree), '');
}

/** Whether `makeBuildable` has a command to run, during which nothing else may write. */
export async function hasCommandDue(site: Site, { tree }: Worktree, name: string): Promise<boolean> {
  return (
    isPostCheckoutDue(site, tree, name) || !!(await dueSetup(await site.provisions(), tree, site.team.options.setup))
  );
}

/** The named worktree, made at `commit` or the tip if it is not there. */
export async function openWorktree(
  site: Site,
  repository: Repository,
  name: string,
  commit?: string,
): Promise<Worktree> {
  const { store } = site;
  const found = await Worktree.find(store, repository, name);
  const worktree = found ?? (await Worktree.create(store, repository, name, commit ?? `${(await getTeam(store)).tip}`));
  await copyIncluded(await site.provisions(), worktree.tree);
  return worktree;
}

export class SetupFailure extends Refusal {}

export async function makeBuildable(site: Site, worktree: Worktree, name: string): Promise<void> {
  const { tree } = worktree;
  const { setup } = site.team.options;
  const provisions = await site.provisions();
  // A setup command is expected to make its own virtualenv.
  const modules = [...provisions.modules, ...(setup ? [] : provisions.virtualenvs)];
  await copyModules({ ...provisions, modules }, tree, site.signal);
  async function runSetup(command: string): Promise<void> {
    const { passed, text } = await runProjectCommand(site, name, tree.path, command, { isSetup: true });
    if (!passed) throw new SetupFailure(`Setup failed: ${text}`);
    if (isCheckWorktree(name)) await recordSetupOutput(provisions, tree);
  }
  const command = await dueSetup(provisions, tree, setup);
  if (command) await setUp(provisions, tree, command, () => runSetup(command));
  else if (isCheckWorktree(name)) {
    const rebuild = await findRebuildCommand(tree);
    if (rebuild) await runSetup(rebuild);
    // If it fails, the check itself shows whether its output is needed.
    else if (await needsPrepareScript(tree)) await runProjectCommand(site, name, tree.path, 'npm run prepare');
  }
  if (isPostCheckoutDue(site, tree, name)) await runPostCheckout(site, worktree, name);
}
