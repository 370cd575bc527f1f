import { join, relative, resolve, sep } from 'node:path';
import { escapeGlob } from '../config/path-patterns.ts';
import { isWithin } from '../host/paths.ts';
import { isCredentialPath } from './credentials.ts';
import { realTarget } from './paths.ts';
import { ALLOW, about, type Decision, deny, LOCKED, type Policy, restriction, strictest } from './policy.ts';
import { matchesPath, pathGlobs } from './rules.ts';

/** The files that say what members may do. Outside agents load some of them by themselves. */
export const SETTINGS_FILES =
  /^(\.ropeteam\/|\.claude\/(settings[^/]*\.json$|agents\/|hooks\/)|\.mcp\.json$|\.(codex|gemini|opencode)\/|\.cursor\/[^/]*\.json$|\.github\/hooks\/|opencode\.jsonc?$)/i;

/** The same file in the user's checkout, for a path in any of the team's worktrees. Rules are written for that. */
function inCheckout({ trees, root }: Policy, path: string): string {
  return isWithin(trees, path) ? join(root, ...relative(trees, path).split(sep).slice(1)) : path;
}

export function coversPath(policy: Policy, specifier: string, path: string): boolean {
  return [path, inCheckout(policy, path)].some((form) => matchesPath(specifier, policy.root, true, form));
}

/** As `coversPath`, for a rule that gives rather than takes: it goes by where a link leads. */
export function grantsPath(policy: Policy, specifier: string, given: string): boolean {
  return matchesPath(specifier, policy.root, false, inCheckout(policy, realTarget(resolve(policy.folder, given))));
}

/** What may not be read may not be written either. */
function ruled(policy: Policy, path: string, writes: boolean): Decision {
  const covers = (specifier: string) => coversPath(policy, specifier, path);
  const reading = restriction(writes ? { deny: policy.deny, ask: [] } : policy, ['Read'], covers);
  return writes ? strictest([reading, restriction(policy, ['Edit', 'Write'], covers)]) : reading;
}

/** A search leaves out these files, since it cannot ask for each one. */
export const isUnreadable = (policy: Policy, path: string) =>
  ruled({ ...policy, ask: policy.ask.filter((rule) => rule.specifier) }, path, false).kind !== 'allow';

/** The globs of the Read deny rules: relative ones from the top of the repository, and absolute ones. */
export function unreadableGlobs({ deny, root }: Pick<Policy, 'deny' | 'root'>): {
  inside: string[];
  outside: string[];
} {
  const globs = about(deny, 'Read').flatMap(({ specifier = '**' }) => pathGlobs(specifier, '.', true));
  const inside = globs.flatMap((glob) =>
    !glob.startsWith('/') ? [glob] : isWithin(escapeGlob(root), glob) ? [relative(escapeGlob(root), glob)] : [],
  );
  return { inside, outside: globs.filter((glob) => glob.startsWith('/')) };
}

function located(policy: Policy, target: string, writes: boolean): Decision {
  const { folder, root, trees, scratch, home, lock } = policy;
  if (isWithin(scratch, target)) return ALLOW;
  if (writes && lock) return deny(LOCKED[lock]);
  if (isWithin(folder, target)) {
    const inside = relative(folder, target);
    if (!writes) return ALLOW;
    if (inside.toLowerCase().split(sep).includes('.git'))
      return deny("Files under .git are git's own. Edit the project's files instead.");
    // In a worktree, such a change meets the person when it lands.
    return folder === root && SETTINGS_FILES.test(inside)
      ? { kind: 'ask', reason: `${inside} says what agents may do.`, always: true }
      : ALLOW;
  }
  if (isWithin(trees, target)) return writes ? deny(`That is another member's worktree. Yours is ${folder}.`) : ALLOW;
  if (isWithin(home, target) || isWithin(target, home))
    return deny("That holds ropeteam's own state. Keep to your worktree.");
  if (!writes && policy.readable.some((each) => isWithin(each, target))) return ALLOW;
  if (isWithin(root, target))
    return deny(
      `That is the user's checkout. Use the same file in your worktree: ${join(folder, relative(root, target))}`,
    );
  const tool = writes ? 'Edit' : 'Read';
  const rule = about(policy.allow, tool).find(
    ({ specifier }) => specifier && matchesPath(specifier, root, false, target),
  );
  if (rule) return { kind: 'allow', by: `the rule ${rule.text}` };
  return {
    kind: 'ask',
    reason: `${target} is outside your worktree, ${folder}.`,
    rule: `${tool}(/${escapeGlob(target)})`,
    always: isCredentialPath(target),
  };
}

/** A link is denied if either end is, and allowed by where it leads. */
export function decidePath(policy: Policy, given: string, writes: boolean): Decision {
  const path = resolve(policy.folder, given);
  const target = realTarget(path);
  return strictest([ruled(policy, path, writes), ruled(policy, target, writes), located(policy, target, writes)]);
}
