import type { Project } from '../config/project.ts';
import { oneLine } from '../host/text.ts';
import type { Member } from '../store/schema.ts';
import type { Action } from './action.ts';
import { answer, askUserQuestion, exitPlanMode } from './approvals.ts';
import { goal } from './goal.ts';
import { lease } from './leases.ts';
import { send } from './mail.ts';
import { agent, listAgents, taskStop } from './members.ts';
import { compact, interrupt, revise } from './steering.ts';
import { taskCreate, taskGet, taskList, taskUpdate } from './tasks.ts';
import { clean, merge, pr, stop, sync } from './team.ts';

/** Everything that a member or a person can do to a team. A member's team tools are the rows that it may use. */
export const ACTIONS: Action[] = [
  agent,
  taskCreate,
  taskUpdate,
  taskList,
  taskGet,
  send,
  listAgents,
  taskStop,
  exitPlanMode,
  askUserQuestion,
  lease,
  answer,
  goal,
  sync,
  pr,
  interrupt,
  compact,
  revise,
  stop,
  merge,
  clean,
];

export function actionsFor({ kind, plan, step }: Member): Action[] {
  // A step is isolated: it can neither talk to others nor change what there is to do.
  if (step) return [lease];
  return ACTIONS.filter((action) => action.who.includes(kind) && (action !== exitPlanMode || plan));
}

export function describeAction(action: Action, { roles }: Project): string {
  if (action !== agent) return action.description;
  return `${action.description}Roles:\n${roles.map((role) => `- ${role.name}: ${oneLine(role.description, 200)}`).join('\n')}`;
}
