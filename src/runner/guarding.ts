import type { Hook, HookEvent } from '../config/hooks.ts';
import { parseRule } from '../config/rules.ts';
import { expandAll } from '../config/servers.ts';
import { BUILTIN } from '../config/vendors.ts';
import type { Guard } from '../guard/guard.ts';
import { type HookMeans, runHandler } from '../guard/hooks/handlers.ts';
import { matchesEvent } from '../guard/hooks/matching.ts';
import { combine, interpret } from '../guard/hooks/outcome.ts';
import { policyOf } from '../guard/member-policy.ts';
import { matchesUse } from '../guard/permissions.ts';
import { isProviderVariable, keepSecret } from '../host/environment.ts';
import { shellCommand } from '../host/processes.ts';
import { oneLine, paragraphs, quoted } from '../host/text.ts';
import type { Member } from '../store/schema.ts';
import { roleOf, treeOwner } from '../team/members.ts';
import { RUNTIME } from '../team/teams.ts';
import type { Workspace } from '../team/workspace.ts';
import { findWorktree } from '../team/worktree-records.ts';
import autoMode from './auto-mode.md';
import { environmentOf } from './command-environment.ts';
import { confineMember } from './confinement.ts';
import { hookInput } from './hook-input.ts';
import { createHookLauncher } from './hook-launch.ts';
import type { Site } from './site.ts';
import { judge } from './verdicts.ts';

/** These may run tests or tools in the worktree. The others only need it to be there. */
const NEEDS_BUILD: HookEvent[] = ['PostToolUse', 'TaskCompleted', 'TeammateIdle', 'Stop', 'SubagentStop'];

/** The hooks that apply to a member. One that ropeteam consults has none, or a hook could call itself. */
export function hooksOf({ project }: Site, member: Member): Hook[] {
  return member.purpose ? [] : [...project.hooks, ...(roleOf(project, member)?.hooks ?? [])];
}

export function guardOf(site: Site, member: Member, workspace: Workspace, projectCopy: () => Promise<string>): Guard {
  const { store, project, team } = site;
  const { folder } = workspace;
  const roleEnv = expandAll(roleOf(project, member)?.env);
  keepSecret(roleEnv);
  const env = {
    ...environmentOf(site, member.name),
    ...Object.fromEntries(Object.entries(roleEnv).filter(([name]) => !isProviderVariable(name))),
  };
  // An outside agent starts its commands itself, so the rules judge them as they do where there is no sandbox.
  const policy = () => policyOf(store, project, member.name, !!site.sandbox && member.agent === BUILTIN);
  const own = hooksOf(site, member);

  const { program, launch } = createHookLauncher(folder, env, projectCopy, () =>
    findWorktree(store, treeOwner(member)),
  );

  const means: HookMeans = {
    launch,
    judge: (hook, text, signal) =>
      judge(site, member, { text, withTools: hook.type === 'agent', model: hook.model, env: roleEnv }, signal),
  };

  async function runHooks(hooks: Hook[], input: string, signal: AbortSignal) {
    const results = hooks.map(async (hook) => {
      const result = runHandler(hook, input, means, hook.async ? site.signal : signal);
      // A gate cannot be left running in the background.
      if (!hook.async || hook.event === 'TaskCompleted') return interpret(hook, await result);
      site.track(result);
      return { notes: [] };
    });
    return combine(await Promise.all(results));
  }

  return {
    project,
    policy,
    roleEnv,
    program,
    canAsk: site.canAsk,

    async hooks(event, fields, signal = site.signal) {
      const matching = own.filter((hook) => matchesEvent(hook, event, fields));
      if (!matching.length) return { notes: [] };
      const now = await policy();
      const use = { tool: String(fields.tool_name), input: Object(fields.tool_input) };
      const hooks = matching.filter(
        (hook) => !hook.if || ('tool_name' in fields && matchesUse(now, parseRule(hook.if), use)),
      );
      const done = NEEDS_BUILD.includes(event) ? await workspace.forShell() : await workspace.forFiles(false);
      const outcome = await runHooks(hooks, await hookInput(site, member, now, event, fields), signal).finally(() =>
        done?.(),
      );
      await store.write(async (tx) => {
        for (const note of outcome.notes)
          tx.emit(RUNTIME, 'hook.note', oneLine(note, 300), { event, member: member.name });
        tx.emit(
          RUNTIME,
          'step.hook',
          `${event} hooks for ${member.name}: ${outcome.block ? 'blocked' : (outcome.permission ?? 'passed')}`,
          { event },
        );
      });
      return outcome;
    },

    async isHarmless(use, signal = site.signal) {
      // A judge's own calls would each need another judge.
      if (member.purpose) return false;
      const text = paragraphs(
        autoMode,
        `The user's request:\n${quoted(team.objective)}`,
        `The agent's worktree: ${folder}`,
        `The call:\n${JSON.stringify(use)}`,
      );
      // What does not fit would go unjudged.
      return text.length < 150_000 && (await judge(site, member, { text, env: roleEnv }, signal))?.ok === true;
    },

    async shell(command, { unconfined = false } = {}) {
      const launch = { argv: shellCommand(command), cwd: folder, env };
      if (unconfined || !site.sandbox) return launch;
      return confineMember(site, member, await policy(), launch);
    },

    getSandboxHint: (output) => site.sandbox?.getHint(treeOwner(member), output),
    confineAgent: site.sandbox && (async (launch, agent) => confineMember(site, member, await policy(), launch, agent)),
  };
}
