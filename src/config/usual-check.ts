import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from './files.ts';

/** The project's usual test command, where one is plain to see. */
export async function usualCheck(root: string): Promise<string | undefined> {
  const has = (file: string) => existsSync(join(root, file));
  const script = packageScripts(await readText(join(root, 'package.json'))).test;
  if (script && !script.includes('no test specified')) {
    return has('pnpm-lock.yaml') ? 'pnpm test' : has('yarn.lock') ? 'yarn test' : 'npm test';
  }
  if (has('Cargo.toml')) return 'cargo test';
  return has('go.mod') ? 'go test ./...' : undefined;
}

/** The scripts of a package.json. One that is missing or broken has none. */
export function packageScripts(json = '{}'): Record<string, string | undefined> {
  try {
    return JSON.parse(json.trim()).scripts ?? {};
  } catch {
    return {};
  }
}
