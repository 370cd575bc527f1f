import { Refusal } from '../host/refusal.ts';
import { some } from '../host/text.ts';
import { flagOf } from './flags.ts';
import { mergeOptions, type Options } from './options.ts';
import type { Layer } from './settings.ts';

/** Claude Code's restrictions that have no option. Any settings file can set one, and none can unset it. */
export interface Restrictions {
  /** `sandbox.allowUnsandboxedCommands: false`. */
  deniesUnsandboxedCommands?: boolean;
  /** `sandbox.autoAllowBashIfSandboxed: false`. */
  asksInSandbox?: boolean;
  blocksOutsideReads?: boolean;
  blocksOutsideWrites?: boolean;
}

/** Each grant, and the managed key that limits it to the entries of managed settings. */
const MANAGED_ONLY_KEYS = [
  ['allow', 'allowManagedPermissionRulesOnly'],
  ['allowHost', 'allowManagedDomainsOnly'],
  ['allowRead', 'allowManagedReadPathsOnly'],
] as const;

/** For each grant that managed settings lock, the only entries that count. */
export type ManagedGrants = Pick<Options, (typeof MANAGED_ONLY_KEYS)[number][0]>;

export function getRestrictions(layers: Layer[]): Restrictions {
  return {
    deniesUnsandboxedCommands: layers.some(({ sandbox }) => sandbox?.allowUnsandboxedCommands === false),
    asksInSandbox: layers.some(({ sandbox }) => sandbox?.autoAllowBashIfSandboxed === false),
    blocksOutsideReads: layers.some((layer) => layer.blocksOutsideReads),
    blocksOutsideWrites: layers.some((layer) => layer.blocksOutsideWrites),
  };
}

export function getManagedGrants(layers: Layer[]): ManagedGrants {
  const managed = layers.filter((layer) => layer.isManaged);
  const options = mergeOptions(...managed.map((layer) => layer.options));
  const isLocked = {
    allow: managed.some((layer) => layer.allowManagedPermissionRulesOnly),
    allowHost: managed.some(({ sandbox }) => sandbox?.network?.allowManagedDomainsOnly),
    allowRead: managed.some(({ sandbox }) => sandbox?.filesystem?.allowManagedReadPathsOnly),
  };
  return Object.fromEntries(
    MANAGED_ONLY_KEYS.filter(([key]) => isLocked[key]).map(([key]) => [key, options[key] ?? []]),
  );
}

/** The least sandbox mode that managed settings accept. Undefined if they accept `off`. */
export function getManagedSandbox(layers: Layer[]): 'auto' | 'required' | undefined {
  const managed = layers.filter((layer) => layer.isManaged);
  if (managed.some(({ options }) => options.sandbox === 'required')) return 'required';
  const isEnabled = managed.some(({ sandbox }) => sandbox?.enabled || sandbox?.allowUnsandboxedCommands === false);
  return isEnabled ? 'auto' : undefined;
}

/** Removes the grants that managed settings exclude. `notices` has one entry for each option that lost any. */
export function limitToManagedGrants(options: Options, grants: ManagedGrants = {}) {
  const limited = { ...options };
  const notices: string[] = [];
  for (const [key, managedKey] of MANAGED_ONLY_KEYS) {
    const excluded = options[key]?.filter((entry) => grants[key]?.includes(entry) === false) ?? [];
    if (!excluded.length) continue;
    limited[key] = options[key]?.filter((entry) => !excluded.includes(entry));
    notices.push(`managed settings have ${managedKey}, so ${flagOf(key)} ${some(excluded, 3)} does not apply`);
  }
  return { options: limited, notices };
}

/** Removes from each layer the grants that managed settings, or the user's `strictAllowlist`, exclude. */
export function removeExcludedGrants(layers: Layer[], warnings: string[]): Layer[] {
  const grants = getManagedGrants(layers);
  const isStrict = layers.some(({ isFolders, sandbox }) => !isFolders && sandbox?.network?.strictAllowlist);
  return layers.map((layer) => {
    const { options, notices } = limitToManagedGrants(layer.options, grants);
    if (isStrict && layer.isFolders && options.allowHost?.length) {
      notices.push(`your settings have strictAllowlist, so ${some(options.allowHost, 3)} is not allowed`);
      options.allowHost = undefined;
    }
    warnings.push(...notices.map((notice) => `${layer.file}: ${notice}`));
    return { ...layer, options };
  });
}

export function assertManagedSandbox({ sandbox = 'auto' }: Options, minimum?: 'auto' | 'required'): void {
  if (minimum && sandbox !== minimum && sandbox !== 'required')
    throw new Refusal(`Managed settings require the sandbox, so it cannot be "${sandbox}". Pass --sandbox ${minimum}.`);
}
