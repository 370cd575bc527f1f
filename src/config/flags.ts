import type { Options } from './options.ts';

export interface Flag {
  /** Its placeholder in the help. A switch has none. */
  value?: string;
  help: string;
  repeats?: boolean;
  /** It cannot change on `resume`. */
  once?: boolean;
}

/** How each option is written on the command line. It is apart from the schema so that `--help` need not load that. */
export const FLAGS: Record<Exclude<keyof Options, 'interactive'>, Flag> = {
  agent: {
    value: 'name',
    help: 'what runs the lead: builtin, claude, codex, gemini, opencode, copilot, cursor or your own',
    once: true,
  },
  model: { value: 'provider/id', help: "the lead's model (default: by the key that is set)" },
  teammateAgent: { value: 'name', help: "what runs teammates (default: the lead's)" },
  teammateModel: { value: 'provider/id', help: "the model of new teammates (default: the lead's)" },
  effort: { value: 'level', help: 'how hard models think: low, medium (default), high, xhigh or max' },
  base: { value: 'ref', help: 'start from this commit instead of the checkout as it is', once: true },
  check: { value: 'command', help: 'must pass before work lands (default: the usual test command)' },
  checkMinutes: { value: 'n', help: 'time limit of the check, setup and git hooks (default: 20)' },
  setup: { value: 'command', help: 'makes a new worktree ready to build' },
  gitHooks: { value: 'mode', help: 'on (default) or off: run your pre-commit, commit-msg and post-checkout hooks' },
  preset: { value: 'name', help: 'a ready-made team: review, debug, feature, pair, or your own', once: true },
  goal: { value: 'text', help: 'go on until an independent evaluator finds this true' },
  review: { help: 'have each task reviewed before it lands' },
  reviewer: { value: 'who', help: "what reviews and evaluates: an agent, or user for you (default: the lead's agent)" },
  reviewerModel: { value: 'provider/id', help: "the model of reviewers and the evaluator (default: the lead's)" },
  requirePlan: { help: 'every teammate is read-only until its plan is approved' },
  crossSessionInbound: { value: 'mode', help: 'accept, hold or refuse mail from other teams and guests' },
  delegate: { help: 'the lead coordinates, and cannot edit or run commands' },
  planApprover: { value: 'who', help: "who approves teammates' plans: lead (default) or user" },
  teammateMode: {
    value: 'mode',
    help: 'where teammates show: in-process (default), auto, tmux, iterm2, zellij or wezterm',
  },
  isolation: { value: 'mode', help: 'worktree (default), or none to work in your own folder', once: true },
  permissionMode: { value: 'mode', help: 'default, acceptEdits, plan, dontAsk, auto or bypassPermissions' },
  allow: { value: 'rule', help: 'allow a tool call, such as "Bash(npm run *)"; repeatable', repeats: true },
  ask: { value: 'rule', help: 'always ask you before such a call; repeatable', repeats: true },
  deny: { value: 'rule', help: 'deny a tool call, such as "Read(.env)"; repeatable', repeats: true },
  sandbox: { value: 'mode', help: 'auto (default: where it works), required or off' },
  allowHost: {
    value: 'host',
    help: 'let the sandbox reach it, such as github.com or localhost:5432; repeatable',
    repeats: true,
  },
  denyHost: { value: 'host', help: 'block it in the sandbox, even if it is allowed; repeatable', repeats: true },
  allowRead: { value: 'path', help: 'let the sandbox read this hidden path or glob; repeatable', repeats: true },
  denyRead: { value: 'path', help: 'hide this path or glob in the sandbox; repeatable', repeats: true },
  denyWrite: { value: 'path', help: 'make this path or glob read-only in the sandbox; repeatable', repeats: true },
  passEnv: {
    value: 'name',
    help: 'let shells, checks and hooks see this environment variable; * is a wildcard; repeatable',
    repeats: true,
  },
  maxUsd: { value: 'dollars', help: "the team's budget (default: 20)" },
  maxTokens: { value: 'n', help: "the team's input and output tokens" },
  maxTurns: { value: 'n', help: "a member's model requests between assignments (default: 200)" },
  maxMinutes: { value: 'n', help: "the team's running time" },
  maxTeammates: { value: 'n', help: 'teammates at once (default: 8)' },
  contextTokens: { value: 'n', help: 'the context that a member may fill before it compacts' },
};

export const flagOf = (key: string) => `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
