import { getPlaceholders, PLACEHOLDER_PATTERN } from './environment.ts';
import { Refusal } from './refusal.ts';

/** The placeholders that `mask` leaves in text must never reach a file. */

const listPlaceholders = (text: string): string[] => text.match(new RegExp(`${PLACEHOLDER_PATTERN}\\]?`, 'g')) ?? [];

const storedPlaceholders = new Set<string>();

/** Registers the placeholders in stored `text`. The process that masked it may have had other secrets than this one. */
export function registerStoredPlaceholders(text: string): void {
  for (const match of listPlaceholders(text)) storedPlaceholders.add(`[${match}`);
}

/** Whether `match` is, or is the start of, a placeholder for a real secret. Any other is ordinary text. */
const isIssuedPlaceholder = (match: string) =>
  [...getPlaceholders().values(), ...storedPlaceholders].some((placeholder) => placeholder.startsWith(`[${match}`));

/** The first issued placeholder that occurs more often in `after` than in `before`. */
function findAddedPlaceholder(after: string, before = ''): string | undefined {
  const added = listPlaceholders(after).filter(isIssuedPlaceholder);
  if (!added.length) return undefined;
  const existing = listPlaceholders(before);
  const countIn = (list: string[], placeholder: string) => list.filter((each) => each === placeholder).length;
  const placeholder = [...new Set(added)].find((each) => countIn(added, each) > countIn(existing, each));
  return placeholder && `[${placeholder}`;
}

export const PLACEHOLDER_ADVICE =
  'It stands for a secret that is masked in all text, and is not the real value. Have the code read the value from the environment, use a dummy value, or copy the file that has it with cp and then edit the copy.';

/** Throws if `text`, the value of a tool's `parameter`, has a placeholder that `before` has not. */
export function rejectPlaceholders(parameter: string, text: string, before = ''): void {
  const placeholder = findAddedPlaceholder(text, before);
  if (!placeholder) return;
  throw new Refusal(
    `${parameter} contains ${placeholder}, so the call was not run. ${PLACEHOLDER_ADVICE} If you wrote the real value and a restart masked it, repeat the call.`,
  );
}

/** Throws if `value` has a secret. For a command or a rule, which the store would mask and so change. */
export function rejectSecrets(
  parameter: string,
  value: string,
  advice = 'Refer to its environment variable instead, and pass that with --pass-env.',
): void {
  const [, placeholder] = listSecretsIn(value)[0] ?? [];
  if (!placeholder) return;
  throw new Refusal(`${parameter} contains the secret ${placeholder}, which is never stored. ${advice}`);
}

/** The secrets in `text`, each with its placeholder. */
export const listSecretsIn = (text: string) => [...getPlaceholders()].filter(([secret]) => text.includes(secret));

/**
 * Replaces the placeholders in `text` that stand for a secret in `fileText`, so that an edit can quote a masked line.
 * A secret is never restored into a file that does not already contain it.
 */
export function restoreSecrets(text: string, fileText: string): string {
  return listSecretsIn(fileText)
    .filter(([, placeholder]) => !fileText.includes(placeholder))
    .reduce((restored, [secret, placeholder]) => restored.replaceAll(placeholder, () => secret), text);
}

/** Whether a patch adds a placeholder, rather than moving one within the file or changing the line around one. */
export function addsPlaceholder(patch: string): boolean {
  const joinLines = (prefix: string) =>
    patch
      .split('\n')
      .filter((line) => line.startsWith(prefix))
      .join('\n');
  return !!findAddedPlaceholder(joinLines('+'), joinLines('-'));
}
