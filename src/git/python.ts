import { existsSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { delimiter, join, relative } from 'node:path';
import { isWithin } from '../host/paths.ts';
import { ifExists } from '../host/refusal.ts';
import { shellQuote } from '../host/text.ts';
import type { Tree } from './repository.ts';

/** Python's environments name the project by its absolute path, so in a worktree they would run the user's checkout. */

export const isVirtualenv = (folder: string) => existsSync(join(folder, 'pyvenv.cfg'));

export const isPythonProject = (root: string) =>
  ['pyproject.toml', 'setup.py', 'setup.cfg'].some((file) => existsSync(join(root, file)));

/** A first line cannot name an interpreter whose path is long or has a space. Both sh and Python can read this one. */
const launcher = (python: string) => `#!/bin/sh\n'''exec' ${shellQuote(python)} "$0" "$@"\n' '''`;

async function rewrite(folder: string, names: RegExp, change: (text: string) => string): Promise<void> {
  for (const entry of (await ifExists(readdir(folder, { withFileTypes: true }))) ?? []) {
    if (!entry.isFile() || !names.test(entry.name)) continue;
    const text = await readFile(join(folder, entry.name), 'utf8');
    const changed = text.includes('\0') ? text : change(text);
    if (changed !== text) await writeFile(join(folder, entry.name), changed);
  }
}

/** Has the copy of a virtualenv name the worktree, in its scripts and its editable installs. */
export async function retarget(copy: string, root: string, worktree: string): Promise<void> {
  // With the checkout at /app, only the first half of /app/app is its name.
  const named = new RegExp(`(?<![\\w.-])${root.replace(/[^\w/]/g, '\\$&')}(?=[/'"\\n]|$)`, 'g');
  const moved = (text: string) => text.replace(named, () => worktree);
  await rewrite(join(copy, 'bin'), /./, (text) => {
    const python = /^#!(\/.*python[\d.]*)\n/.exec(text)?.[1];
    const isOwn = python && isWithin(root, python);
    return isOwn ? launcher(moved(python)) + moved(text.slice(python.length + 2)) : moved(text);
  });
  for (const version of (await ifExists(readdir(join(copy, 'lib')))) ?? [])
    await rewrite(join(copy, 'lib', version, 'site-packages'), /\.(pth|egg-link)$|^_.*editable.*\.py$/, moved);
}

/** Python runs this as it starts, after the editable installs of whatever environment it is in. */
const SITECUSTOMIZE = `import importlib.machinery, importlib.util, os, sys

ROOT, TREE = (os.path.join(os.environ.get(name, os.devnull), '') for name in ('ROPETEAM_CHECKOUT', 'ROPETEAM_WORKTREE'))

def moved(path):
    real = os.path.join(os.path.realpath(path), '')
    installed = '-packages/' in real or real.startswith(os.path.join(os.path.realpath(sys.base_prefix), 'lib', ''))
    if real.startswith(TREE) and os.path.abspath(path).startswith(ROOT):
        return os.path.normpath(real)
    if not real.startswith(ROOT) or real.startswith(TREE) or installed:
        return path
    return os.path.normpath(TREE + real[len(ROOT):])

class WorktreeFinder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        later = sys.meta_path[sys.meta_path.index(cls) + 1:]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, 'find_spec'))
        spec = next(filter(None, specs), None)
        if spec and spec.has_location and moved(spec.origin) != spec.origin:
            if not os.path.exists(moved(spec.origin)):
                raise ModuleNotFoundError('No module named %r in this worktree' % name, name=name)
            return importlib.util.spec_from_file_location(name, moved(spec.origin))
        folders = list(spec.submodule_search_locations or []) if spec and not spec.has_location else []
        if folders != [moved(each) for each in folders]:
            spec.submodule_search_locations = [moved(each) for each in folders]
        return spec

sys.path[:] = [moved(each) for each in sys.path if each != os.path.dirname(__file__)]
sys.meta_path.insert(0, WorktreeFinder)
shadowed = importlib.machinery.PathFinder.find_spec('sitecustomize')
if shadowed:
    shadowed.loader.exec_module(importlib.util.module_from_spec(shadowed))
`;

/** `env`, changed so that Python imports from the worktree what it would have imported from the checkout. */
export async function pythonEnvironment(env: NodeJS.ProcessEnv, root: string, tree: Tree): Promise<NodeJS.ProcessEnv> {
  const folder = join(tree.gitDir, 'ropeteam-python');
  if (!existsSync(folder)) {
    const draft = await mkdtemp(`${folder}-`);
    await writeFile(join(draft, 'sitecustomize.py'), SITECUSTOMIZE);
    // Another command may have won.
    await rename(draft, folder).catch((error) => existsSync(folder) || Promise.reject(error));
  }
  const { VIRTUAL_ENV: active, PATH = '', PYTHONPATH } = env;
  const copy = active && isWithin(root, active) && join(tree.path, relative(root, active));
  return {
    ...env,
    ...(copy && isVirtualenv(copy) && { VIRTUAL_ENV: copy, PATH: join(copy, 'bin') + delimiter + PATH }),
    PYTHONPATH: PYTHONPATH ? folder + delimiter + PYTHONPATH : folder,
    ROPETEAM_CHECKOUT: root,
    ROPETEAM_WORKTREE: tree.path,
  };
}
