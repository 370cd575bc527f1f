import { accessSync, constants, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import { unescape as decodePercent } from 'node:querystring';
import { findSecrets, isCredentialVariable } from './secret-detection.ts';

/** These would point git at the repository that ropeteam was started from, such as inside a git hook. */
export const isGitLocation = (name: string) =>
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY|NAMESPACE)$/.test(name);

/** A shorter value is a placeholder or a plain word, and hiding it would damage ordinary text. */
const SHORTEST_SECRET = 12;

const PLACEHOLDER_TAG = 'ropeteam-masked';

/** Matches a placeholder, also one that is truncated or escaped. It is valid as a POSIX extended regular expression too. */
export const PLACEHOLDER_PATTERN = `${PLACEHOLDER_TAG}:[A-Za-z0-9_]+`;

/** Each secret's placeholder, which names the variable that the secret came from. */
const placeholders = new Map<string, string>();
let secretPattern: RegExp | undefined;

export const getPlaceholders = (): ReadonlyMap<string, string> => placeholders;

/** A value that is part of these paths is no secret, and masking it would corrupt the paths that the store keeps. */
const isPartOfOwnPath = (value: string) =>
  [homedir(), process.env.PWD, process.env.ROPETEAM_HOME].some((path) => path?.includes(value));

function registerSecret(name: string, secret: string): void {
  if (secret.length < SHORTEST_SECRET || placeholders.has(secret) || isPartOfOwnPath(secret)) return;
  const prefix = `[${PLACEHOLDER_TAG}:${name.replace(/\W/g, '_')}`;
  const usedPlaceholders = new Set(placeholders.values());
  let placeholder = `${prefix}]`;
  for (let index = 2; usedPlaceholders.has(placeholder); index++) placeholder = `${prefix}_${index}]`;
  placeholders.set(secret, placeholder);
  const literals = [...placeholders.keys()]
    .sort((a, b) => b.length - a.length)
    .map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  // Matching placeholders too keeps `mask` idempotent where a secret equals a variable's name.
  secretPattern = new RegExp([`\\[${PLACEHOLDER_PATTERN}\\]`, ...literals].join('|'), 'g');
}

/**
 * Has `mask` hide the credentials in these variables: whole values, and parts such as a URL's password. Each name
 * labels its placeholder, and need not be set in the environment.
 */
export function keepSecret(variables: Record<string, string | undefined>): void {
  for (const [name, value = ''] of Object.entries(variables)) {
    for (const secret of findSecrets(name, value.trim())) {
      // Masking also runs on JSON, where quotes and line breaks are escaped, and on what a program decoded from a URL.
      for (const form of [secret, JSON.stringify(secret).slice(1, -1), decodePercent(secret)])
        registerSecret(name, form);
    }
  }
}

keepSecret(process.env);

/** A model provider's key or address. */
export const isProviderVariable = (name: string) =>
  /^(ANTHROPIC|OPENAI|GEMINI|GOOGLE_GEMINI)_(API_KEY|AUTH_TOKEN|BASE_URL|CUSTOM_HEADERS)$/.test(name);

/** Replaces every key and token that this process knows. */
export function mask(text: string): string {
  return secretPattern ? text.replace(secretPattern, (match) => placeholders.get(match) ?? match) : text;
}

/** So few characters of a key give nothing away, and are more likely to be there by chance. */
const LONGEST_HARMLESS_PART = 3;

/** Masks the two sides of a cut, and drops what is left of a key that it went through. */
export function maskAcrossCut(before: string, after: string): [string, string] {
  const [head, tail] = [mask(before), mask(after)];
  let [ending, beginning] = [0, 0];
  for (const secret of placeholders.keys())
    for (let size = LONGEST_HARMLESS_PART + 1; size < secret.length; size++) {
      if (size > ending && head.endsWith(secret.slice(0, size))) ending = size;
      if (size > beginning && tail.startsWith(secret.slice(-size))) beginning = size;
    }
  return [head.slice(0, head.length - ending), tail.slice(beginning)];
}

export const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;

/** Reads a variable and unsets it, so that no child of this process can have it. */
export function takeVariable(name: string): string | undefined {
  const value = variable(name);
  delete process.env[name];
  return value;
}

/** It would let a member act as the person, so it is never passed on. */
export const WEB_TOKEN_VARIABLE = 'ROPETEAM_WEB_TOKEN';

/** PATH's folders. Relative ones are left out, since in a worktree they lead to what a member has put there. */
const programFolders = () => (process.env.PATH ?? '').split(delimiter).filter(isAbsolute);

/** The variables of `env` that `predicate` accepts. */
export const selectVariables = (
  predicate: (name: string, value: string) => boolean,
  env = process.env,
): NodeJS.ProcessEnv => Object.fromEntries(Object.entries(env).filter(([name, value = '']) => predicate(name, value)));

/**
 * The environment for programs that ropeteam runs for itself, such as git and tmux: all variables except credentials.
 * It is too wide for members' code, which gets `selectCommandVariables`.
 */
export function childEnvironment(): NodeJS.ProcessEnv {
  const kept = selectVariables((name, value) => !isCredentialVariable(name, value) && !isGitLocation(name));
  return { ...kept, PATH: programFolders().join(delimiter) || undefined };
}

/** Gives back PATH's relative folders, unless a setting has replaced it. For a command that is members' code anyway. */
export const withWholePath = (env: NodeJS.ProcessEnv): NodeJS.ProcessEnv =>
  env.PATH === programFolders().join(delimiter) ? { ...env, PATH: process.env.PATH } : env;

/** Set for every process that a team starts, so that the CLI can tell it from the person. */
export const MEMBER_VARIABLE = 'ROPETEAM_MEMBER';

/** The keys and tokens that are set and whose names match. */
export function keysMatching(pattern: RegExp | undefined, env = process.env): NodeJS.ProcessEnv {
  return selectVariables(
    (name, value) => !!pattern?.test(name) && !!value.trim() && isCredentialVariable(name, value),
    env,
  );
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function findProgram(name: string): string | undefined {
  return programFolders()
    .map((folder) => join(folder, name))
    .find(isProgram);
}

export function setVariables(variables: Record<string, string>): void {
  Object.assign(process.env, variables);
}
