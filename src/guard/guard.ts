import type { HookEvent } from '../config/hooks.ts';
import type { Project } from '../config/project.ts';
import type { Launch } from '../host/processes.ts';
import type { HookOutcome } from './hooks/outcome.ts';
import type { ToolUse } from './permissions.ts';
import type { Policy } from './policy.ts';
import type { AgentAccess } from './sandbox/access.ts';
import type { ConfinedLaunch } from './sandbox/sandbox.ts';

/** All that stands between one member and the machine. The runner makes it. */
export interface Guard {
  project: Project;
  policy(): Promise<Policy>;
  /** Whether a person can answer during this run. */
  canAsk: boolean;
  /** Runs the user's hooks for an event. `fields` are those that the event adds to the common input. */
  hooks(event: HookEvent, fields: Record<string, unknown>, signal?: AbortSignal): Promise<HookOutcome>;
  /** Auto mode's verdict. Doubt and failure are both "no". */
  isHarmless(use: ToolUse, signal?: AbortSignal): Promise<boolean>;
  /** How to start a shell command for the member: in its sandbox, where there is one. */
  shell(command: string, options?: { unconfined?: boolean }): Promise<Launch>;
  /** Names the fix, if a failed shell command's `output` complains of a path that the sandbox hides. */
  getSandboxHint?(output: string): string | undefined;
  /** Puts the member's agent CLI into its filesystem sandbox. Missing where there is no sandbox. */
  confineAgent?(launch: Launch, agent: AgentAccess): Promise<ConfinedLaunch>;
  /** How to start one of the user's own programs, such as an MCP server, in the member's worktree. */
  program(argv: string[]): Promise<Launch>;
  /** The variables that the member's role sets. */
  roleEnv: Record<string, string>;
}
