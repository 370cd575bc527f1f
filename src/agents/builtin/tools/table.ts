import { type Action, perform } from '../../../actions/action.ts';
import { jsonSchemaOf } from '../../../actions/input.ts';
import { actionsFor, describeAction } from '../../../actions/table.ts';
import { MOST } from '../../../config/limits.ts';
import type { Project } from '../../../config/project.ts';
import { toolBan } from '../../../guard/permissions.ts';
import type { ToolSpec } from '../../../models/messages.ts';
import { getMember } from '../../../team/members.ts';
import { bash } from './bash.ts';
import { edit, write } from './edit.ts';
import { read } from './read.ts';
import { glob, grep } from './search.ts';
import { skillTools } from './skill.ts';
import { type Bench, callOf, type Tool } from './tool.ts';
import { webFetch } from './web-fetch.ts';

function teamTool(action: Action, project: Project): Tool {
  const { name, input, staysOnBoard } = action;
  return {
    name,
    description: describeAction(action, project),
    input,
    staysOnBoard,
    most: MOST.text * 2,
    // Subagents work side by side, and spawns share a flush to disk.
    overlaps: () => name === 'Agent',
    async run(given, context) {
      // Background commands belong to this agent, not to the team.
      const shell = name === 'TaskStop' && Object.values(given ?? {}).find((id) => context.shells.has(id));
      if (shell) return { text: await context.shells.stop(shell) };
      const { text, endsTurn } = await perform(action, callOf(context), given);
      return { text, endsTurn };
    },
  };
}

/** A member is offered only what it may use. */
export async function toolsFor(
  { store, member, project, guard, servers }: Bench,
  signal: AbortSignal,
): Promise<Map<string, Tool>> {
  const policy = await guard.policy();
  const all = [
    ...[read, write, edit, glob, grep, bash, webFetch],
    ...actionsFor(await getMember(store, member.name)).map((action) => teamTool(action, project)),
    ...skillTools(project),
    ...(await servers.tools(policy, signal)),
  ];
  return new Map(all.filter((tool) => !toolBan(policy, tool.name)).map((tool) => [tool.wireName ?? tool.name, tool]));
}

const schemas = new WeakMap<object, object>();

export function specsOf(tools: Map<string, Tool>): ToolSpec[] {
  return [...tools].map(([name, { description, input }]) => {
    const parameters = schemas.get(input) ?? ('jsonSchema' in input ? input.jsonSchema : jsonSchemaOf(input));
    schemas.set(input, parameters);
    return { name, description: description.trim(), parameters };
  });
}
