import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { VENDORS } from '../../src/config/vendors.ts';

const AGENTS = Object.values(VENDORS).flatMap(({ program, adapter }) =>
  adapter ? [program, adapter.program] : [program],
);

/** This Node and the developer's PATH, less their agent CLIs. A folder that has one is mirrored in `root` without it. */
export function pathWithoutAgents(root) {
  const folders = [dirname(process.execPath), ...process.env.PATH.split(':')].map((folder, index) => {
    if (!AGENTS.some((name) => existsSync(join(folder, name)))) return folder;
    const mirror = join(root, `path-${index}`);
    mkdirSync(mirror);
    for (const name of readdirSync(folder))
      if (!AGENTS.includes(name)) symlinkSync(join(folder, name), join(mirror, name));
    return mirror;
  });
  return folders.join(':');
}
