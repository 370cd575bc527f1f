import type { Project } from '../config/project.ts';
import { paragraphs } from '../host/text.ts';
import type { Member } from '../store/schema.ts';
import common from './prompts/common.md';
import lead from './prompts/lead.md';
import specialist from './prompts/specialist.md';
import subagent from './prompts/subagent.md';
import teammate from './prompts/teammate.md';

/** The same bytes for every member of a kind, all through the team's life, so that providers can cache it. */
export function systemPrompt({ kind, step }: Member, project: Project): string {
  return paragraphs(
    common.trim(),
    (step ? specialist : { lead, teammate, subagent }[kind]).trim(),
    ...project.instructions.map(({ file, text }) => `# The project's instructions, from ${file}\n${text}`),
  );
}
