import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isWithin } from '../host/paths.ts';
import { type ConfigEntry, listConfigEntries, registerGitSecrets } from './config-credentials.ts';
import { splitNul, tryGit } from './git.ts';
import { type Checkout, findCheckout } from './repository.ts';

export interface InspectedCheckout extends Checkout {
  config: ConfigEntry[];
}

async function listNestedPaths(checkout: Checkout, includeUntracked: boolean): Promise<string[]> {
  const { path } = checkout;
  const [submodules, untracked] = await Promise.all([
    existsSync(join(path, '.gitmodules'))
      ? tryGit(checkout, ['config', '-z', '--file', '.gitmodules', '--get-regexp', '^submodule[.].*[.]path$'])
      : undefined,
    includeUntracked ? tryGit(checkout, ['ls-files', '-z', '--others', '--exclude-standard']) : undefined,
  ]);
  return [
    ...splitNul(submodules?.stdout ?? '').map((entry) => entry.slice(entry.indexOf('\n') + 1)),
    ...splitNul(untracked?.stdout ?? '').filter((entry) => entry.endsWith('/')),
  ]
    .map((name) => join(path, name).replace(/\/$/, ''))
    .filter((nested) => nested !== path && isWithin(path, nested) && existsSync(join(nested, '.git')));
}

/**
 * The checkout at `root`, then its submodules at any depth, and with `includeUntracked` other repositories inside it.
 * A nested `.git` file that points outside the checkout and its git directory is not followed. From here on, `mask`
 * hides the credentials in their configuration.
 */
export async function inspectCheckouts(root: string, includeUntracked: boolean): Promise<InspectedCheckout[]> {
  const top = existsSync(root) ? await findCheckout(root) : undefined;
  if (!top) return [];
  const isInside = (path: string) => isWithin(root, path) || isWithin(top.commonDir, path);

  async function inspect(checkout: Checkout): Promise<InspectedCheckout[]> {
    const [config, paths] = await Promise.all([
      // With a work tree, `git` would override `core.hooksPath`.
      listConfigEntries({ gitDir: checkout.gitDir }),
      listNestedPaths(checkout, includeUntracked),
    ]);
    await registerGitSecrets(config, checkout.gitDir);
    const nested = paths.map(async (path) => {
      const [found] = await Promise.allSettled([findCheckout(path)]);
      const inner = found.status === 'fulfilled' ? found.value : undefined;
      return inner?.path === path && [inner.gitDir, inner.commonDir].every(isInside) ? inspect(inner) : [];
    });
    return [{ ...checkout, config }, ...(await Promise.all(nested)).flat()];
  }

  return inspect(top);
}
