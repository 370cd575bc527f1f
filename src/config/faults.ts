import * as z from 'zod';
import { normalizeKey } from './key-names.ts';

/** Words a schema's two commonest complaints so that they read on from the name of the field. */
export const plainFaults: z.core.$ZodErrorMap = (issue) => {
  if (issue.input === undefined) return 'is missing';
  return issue.code === 'invalid_type' ? `must be of type ${issue.expected}` : undefined;
};

/** For another program's data, in which a field that is wrong counts as missing. */
export const lenient = <T>(schema: z.ZodType<T>) => schema.optional().catch(undefined);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  !!value && typeof value === 'object' && !Array.isArray(value);

/** The one of `keys` that `given` stands for, whatever its letter case, dashes and underscores. */
export const meantKey = (keys: readonly string[], given: string) =>
  keys.find((key) => normalizeKey(key) === normalizeKey(given));

/** Refuses a known key in another spelling. Passed over as unknown, it would take a rule or a gate with it. */
export function wellSpelled<Schema extends z.ZodObject>(schema: Schema) {
  const known = Object.keys(schema.shape);
  return z.preprocess((value, context) => {
    for (const key of Object.keys(Object(value))) {
      const meant = meantKey(known, key);
      if (meant && meant !== key)
        context.addIssue({ code: 'custom', path: [key], message: `must be spelled ${meant}` });
    }
    return value;
  }, schema);
}

/** Whether a schema's message is a whole sentence, rather than a phrase that follows the name of the field. */
export const isSentence = (issue?: z.core.$ZodIssue) => issue?.code === 'custom' && !!issue.params?.isSentence;
