import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { getRealPath, isBelowAny, isHostPath } from './mounts.ts';
import type { FilesystemPlan } from './restrictions.ts';

const MAX_CANDIDATE_COUNT = 50;
const ACCESS_ERROR = /no such file|not found|ENOENT|EACCES|permission denied|cannot (find|open|access)|not exist/i;
const PATH_PATTERN = /(?<=['"`‘])[^'"`‘’\n]+(?=['"`’])|[^\s'"`‘’:,()]+/g;
const INSTALL_HINT =
  "The user's toolchains are read-only in the sandbox. Install into the worktree or /tmp instead: `python3 -m venv .venv && .venv/bin/pip install`, `cargo install --root /tmp/tools`, `GOBIN=/tmp/tools/bin go install`, or `npm install` without -g.";
const READ_ONLY_ERROR = /Read-only file system|EROFS/i;
const INSTALLATION_PATH = /\/(\.local\/(lib|bin)|\.cargo\/bin|go\/bin|lib\/node_modules|(site|dist)-packages)\b/;

/** Names the fix, if `output` complains of a hidden path or of a read-only toolchain. */
export function formatSandboxHint(plan: FilesystemPlan, output: string): string | undefined {
  const isFailedInstall = READ_ONLY_ERROR.test(output) && INSTALLATION_PATH.test(output);
  return isFailedInstall ? INSTALL_HINT : formatHiddenPathHint(plan, output);
}

function formatHiddenPathHint({ cwd, mounts, ignored, denied }: FilesystemPlan, output: string): string | undefined {
  const candidates = output
    .split('\n')
    .filter((line) => ACCESS_ERROR.test(line))
    .flatMap((line) => line.slice(0, 2000).match(PATH_PATTERN) ?? [])
    .filter((word) => /[./]/.test(word) && !word.includes('\0'));
  const hiddenPath = [...new Set(candidates)]
    .slice(0, MAX_CANDIDATE_COUNT)
    .flatMap((word) => getRealPath(word.startsWith('~/') ? join(homedir(), word.slice(2)) : resolve(cwd, word)) ?? [])
    .filter((path) => !mounts.has(path) && !isBelowAny(denied, path))
    .find((path) => !isHostPath(mounts, path) || isBelowAny(ignored, path));
  return hiddenPath && `The sandbox hides ${hiddenPath}. The user can allow it with --allow-read ${hiddenPath}.`;
}
