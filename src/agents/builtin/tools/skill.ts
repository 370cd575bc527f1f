import * as z from 'zod';
import { MOST } from '../../../config/limits.ts';
import type { Project } from '../../../config/project.ts';
import { Refusal } from '../../../host/refusal.ts';
import { oneLine, some } from '../../../host/text.ts';
import description from './descriptions/skill.md';
import { defineTool, type Tool } from './tool.ts';

const input = z.object({ skill: z.string(), args: z.string().optional() });

/** Skills are listed in a line each, and loaded on demand. */
export function skillTools({ skills }: Project): Tool[] {
  if (!skills.length) return [];
  const tool = defineTool({
    name: 'Skill',
    description: description + skills.map((skill) => `- ${skill.name}: ${oneLine(skill.description, 250)}`).join('\n'),
    input,
    most: MOST.text,
    async run({ skill: name, args = '' }) {
      const skill = skills.find((each) => each.name.toLowerCase() === name.replace(/^\//, '').toLowerCase());
      if (!skill)
        throw new Refusal(
          `There is no skill "${name}". Skills: ${some(
            skills.map((each) => each.name),
            50,
          )}.`,
        );
      return {
        text: `Its files are in ${skill.folder}.\n\n${skill.body.split('$ARGUMENTS').join(args)}`,
        files: [skill.folder],
      };
    },
  });
  return [tool];
}
