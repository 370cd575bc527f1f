import { basename, dirname } from 'node:path';
import { explain } from '../host/refusal.ts';
import { filesUnder, readText } from './files.ts';
import { parseDocument } from './front-matter.ts';

export interface Skill {
  name: string;
  description: string;
  body: string;
  /** Holds the files that the body refers to. */
  folder: string;
}

const KEYS = ['name', 'description', 'disable-model-invocation', 'allowed-tools', 'license', 'metadata', 'version'];

export async function readSkills(folder: string, warnings: string[]): Promise<Skill[]> {
  const skills: Skill[] = [];
  for (const file of (await filesUnder(folder, 1)).filter((path) => basename(path).toUpperCase() === 'SKILL.MD')) {
    try {
      const { fields, body } = await parseDocument((await readText(file)) ?? '', KEYS);
      if (fields['disable-model-invocation'] === true) continue;
      const name = String(fields.name ?? basename(dirname(file)));
      skills.push({
        name,
        description: String(fields.description ?? body.split('\n')[0]),
        body,
        folder: dirname(file),
      });
    } catch (error) {
      warnings.push(`${file} is not a usable skill: ${explain(error)}.`);
    }
  }
  return skills;
}
