import type { Hook, HookEvent } from '../../config/hooks.ts';
import type { Task } from '../../store/schema.ts';

/** The field of each event's input that a matcher is tested against. Other events ignore their matcher. */
const SUBJECTS: Partial<Record<HookEvent, string>> = {
  PreToolUse: 'tool_name',
  PostToolUse: 'tool_name',
  PermissionRequest: 'tool_name',
  Notification: 'notification_type',
  StopFailure: 'error',
  SubagentStop: 'agent_type',
  SessionStart: 'source',
  SessionEnd: 'reason',
  PreCompact: 'trigger',
};

const NO_MODEL: HookEvent[] = ['Notification', 'StopFailure', 'SessionStart', 'SessionEnd'];

function matchesSubject(matcher: string, subject: string): boolean {
  if (!/^[\w\s,|-]+$/.test(matcher)) return new RegExp(matcher).test(subject);
  return matcher.split(/[,|]/).some((name) => name.trim().toLowerCase() === subject.toLowerCase());
}

export function matchesEvent(hook: Hook, event: HookEvent, fields: Record<string, unknown>): boolean {
  const { matcher } = hook;
  const field = SUBJECTS[event];
  if (hook.event !== event || (hook.prompt && NO_MODEL.includes(event))) return false;
  if (!field || !matcher || matcher === '*') return true;
  const subjects = [String(fields[field]), ...(fields[field] === 'Agent' ? ['Task'] : [])];
  // An MCP tool's name has `_` for each character that providers reject. Regular expression syntax is kept.
  const normalized = matcher.includes('mcp__')
    ? matcher.replace(/\\[./]|(?<!\(\?):|[/@]|(?<=\w) (?=\w)|[^ -~]/g, '_')
    : matcher;
  return subjects.some((subject) => matchesSubject(matcher, subject) || matchesSubject(normalized, subject));
}

export function taskFields({ id, subject, description, team }: Task) {
  return { task_id: `${id}`, task_subject: subject, task_description: description, team_name: team };
}
