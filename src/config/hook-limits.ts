import * as z from 'zod';
import type { Hook } from './hooks.ts';
import { matchesWildcards } from './rules.ts';

/** Claude Code's keys that say which hooks may run. */
export const hookLimitsSchema = z.object({
  disableAllHooks: z.boolean().optional(),
  allowManagedHooksOnly: z.boolean().optional(),
  allowedHttpHookUrls: z.array(z.string()).optional(),
  httpHookAllowedEnvVars: z.array(z.string()).optional(),
});

export type HookLimits = z.infer<typeof hookLimitsSchema>;

interface Source {
  /** It is the administrator's. */
  isManaged?: boolean;
  hookLimits?: HookLimits;
  pluginOnly?: string[];
}

const isSet = (layers: Source[], key: 'disableAllHooks' | 'allowManagedHooksOnly') =>
  layers.map((layer) => layer.hookLimits?.[key]).findLast((value) => value !== undefined);

/** Lists add up. Where no file has one, nothing is limited. */
function listOf(layers: Source[], key: 'allowedHttpHookUrls' | 'httpHookAllowedEnvVars'): string[] | undefined {
  const lists = layers.map((layer) => layer.hookLimits?.[key]);
  return lists.some(Boolean) ? lists.flatMap((list) => list ?? []) : undefined;
}

/** Those hooks of a settings file or a role that all the settings let run. One that is barred may be a gate, so it gets a warning. */
export function permittedHooks(
  { file, hooks = [], isManaged }: Source & { file?: string; hooks?: Hook[] },
  layers: Source[],
  warnings: string[],
): Hook[] {
  const managed = layers.filter((layer) => layer.isManaged);
  if (!hooks.length || isSet(isManaged ? managed : layers, 'disableAllHooks')) return [];
  const managedKey = isSet(managed, 'allowManagedHooksOnly')
    ? 'allowManagedHooksOnly'
    : managed.some((layer) => layer.pluginOnly?.includes('hooks')) && 'strictPluginOnlyCustomization';
  if (!isManaged && managedKey) {
    warnings.push(`The hooks in ${file} do not run, as managed settings have ${managedKey}. Use --check for a gate.`);
    return [];
  }
  const urls = listOf(layers, 'allowedHttpHookUrls');
  const variables = listOf(layers, 'httpHookAllowedEnvVars');
  return hooks.flatMap((hook) => {
    if (hook.type !== 'http') return [hook];
    if (urls && !urls.some((pattern) => matchesWildcards(pattern, hook.url ?? ''))) {
      warnings.push(`A ${hook.event} hook in ${file} does not run. Add its address to allowedHttpHookUrls.`);
      return [];
    }
    return [{ ...hook, allowedEnvVars: hook.allowedEnvVars?.filter((name) => variables?.includes(name) ?? true) }];
  });
}
