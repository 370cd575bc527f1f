import { createRequire } from 'node:module';
import { join } from 'node:path';
import { packageRoot } from './paths.ts';
import { once } from './serial.ts';

/** The binary stays in its package, outside the bundle. */
export const ripgrepPath = once(
  (): string => createRequire(join(packageRoot(), 'package.json'))('@vscode/ripgrep').rgPath,
);
