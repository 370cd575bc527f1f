import { resolve } from 'node:path';
import * as z from 'zod';
import { isWithin } from '../host/paths.ts';
import { withHome } from './files.ts';
import { type Options, optionsSchema } from './options.ts';
import { RESTRICTING_KEYS } from './restricting-keys.ts';
import { restrictingPathSchema } from './rule-validation.ts';
import { RESTRICTING_NAME, rejectMisspelledKeys } from './spelling.ts';

const flag = z.boolean().optional();
const strings = z.array(z.string()).optional();
const paths = z.array(restrictingPathSchema).optional();

const createSection = <Shape extends z.ZodRawShape>(shape: Shape) =>
  rejectMisspelledKeys(z.looseObject(shape), RESTRICTING_KEYS, RESTRICTING_NAME).optional();

const askEntry = z.preprocess(
  (entry) => (typeof entry === 'string' ? { path: entry } : entry),
  z.object({ path: restrictingPathSchema, access: z.string().optional() }),
);

/** Claude Code's `sandbox` block. The keys that only open the sandbox further, such as `allowWrite`, are ignored. */
export const sandboxSettingsSchema = createSection({
  enabled: flag,
  failIfUnavailable: flag,
  allowUnsandboxedCommands: flag,
  autoAllowBashIfSandboxed: flag,
  filesystem: createSection({
    allowRead: strings,
    denyRead: paths,
    denyWrite: paths,
    ask: z.array(askEntry).optional(),
    allowManagedReadPathsOnly: flag,
  }),
  network: createSection({
    allowedDomains: strings,
    deniedDomains: optionsSchema.shape.denyHost,
    allowManagedDomainsOnly: flag,
    strictAllowlist: flag,
  }),
  credentials: createSection({
    files: z.array(z.object({ path: restrictingPathSchema })).optional(),
    envVars: z.array(z.object({ name: z.string() })).optional(),
  }),
});

export type SandboxSettings = z.infer<typeof sandboxSettingsSchema>;

/**
 * The options that a `sandbox` block stands for. A relative path starts at `baseDirectory`, as in Claude Code. A
 * relative restriction also applies below `root`, since `.env` in a user's settings is meant for their projects.
 */
export function toSandboxOptions(sandbox: SandboxSettings, baseDirectory: string, root: string): Options {
  const { filesystem, network, credentials } = sandbox ?? {};
  const resolveRestriction = (path: string) => {
    const [documented, inProject] = [resolve(baseDirectory, withHome(path)), resolve(root, withHome(path))];
    return inProject === documented || isWithin(inProject, root) ? [documented] : [documented, inProject];
  };
  // A command cannot wait for an answer about a path, and no credential is masked: both are denied instead.
  const asked = filesystem?.ask ?? [];
  const unreadable = [...asked.filter(({ access }) => access !== 'write'), ...(credentials?.files ?? [])];
  const toPaths = (entries: { path: string }[]) => entries.map(({ path }) => path);
  const lists = {
    allowHost: network?.allowedDomains,
    denyHost: network?.deniedDomains?.map((host) => host.replace(/\.(?=$|:)/, '')),
    allowRead: filesystem?.allowRead?.map((path) => resolve(baseDirectory, withHome(path))),
    denyRead: [...(filesystem?.denyRead ?? []), ...toPaths(unreadable)].flatMap(resolveRestriction),
    denyWrite: [...(filesystem?.denyWrite ?? []), ...toPaths(asked)].flatMap(resolveRestriction),
  };
  return {
    ...Object.fromEntries(Object.entries(lists).filter(([, list]) => list?.length)),
    sandbox: sandbox?.failIfUnavailable && sandbox.enabled !== false ? 'required' : undefined,
  };
}
