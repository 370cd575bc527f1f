/** An expected "no". Its message is one line that gives the cause and the fix. */
export class Refusal extends Error {}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}

const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export const isDiskFull = (error: unknown) => /no space left|disk is full|quota exceeded/i.test(messageOf(error));

/** Any error as text for a person or a model. */
export function explain(error: unknown): string {
  if (isDiskFull(error)) return 'The disk is full. Free some space, then go on with `ropeteam resume`.';
  return messageOf(error);
}

/** The operation's result, or undefined if the file it names does not exist. */
export async function ifExists<T>(operation: Promise<T>): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return undefined;
    throw error;
  }
}
