import { closeSync, existsSync, openSync, readdirSync, readSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** Conventional names of what package managers, compilers and test runners write. */

const DEPENDENCY_DIRECTORY = /(^|\/)(node_modules|bower_components|site-packages|Pods|\.git|\.?venv|\.bundle|\.yarn)\//;
const GENERATED_DIRECTORY =
  /(^|\/)(dist|coverage|htmlcov|_build|DerivedData|CMakeFiles|cmake-build-[^/]*|test-results|playwright-report|storybook-static|[._][^/]*cache[^/]*|[^/]+\.egg-info|\.(angular|astro|build|dart_tool|docusaurus|eggs|gradle|hypothesis|next|nox|nuxt|nx|nyc_output|output|pnpm-store|stack-work|svelte-kit|terraform|tox|turbo|vite|husky\/_))\//;
const GENERATED_FILE =
  /\.(log|pid|tmp|sw[op]|bak|orig|py[co]|class|[oad]|obj|so|dylib|dll|exe|test|gc(da|no)|prof(raw)?|lcov|map|tsbuildinfo|jar|whl|tgz|wasm|node|lock|lockb|\w+-(wal|shm|journal))$|(^|\/)(\.DS_Store|package-lock\.json|pnpm-lock\.yaml|next-env\.d\.ts|\.pnp\..+|\.coverage[^/]*|coverage\.\w+|junit\.xml|nohup\.out|a\.out|\.[^/]*cache)$/;
const SCRATCH_FILE =
  /\.(log|out|te?mp|trace|dmp|(cpu)?prof(ile)?|heapsnapshot)(\.\d+)?$|(^|\/)(core(\.\d+)?|scratch[^/]*)$|^(te?mp|scratch|logs?)\//;
/** The extensions of a compiler's output, each with those of its sources. */
const COMPILED_EXTENSIONS: [RegExp, string[]][] = [
  [/\.(d\.[cm]?ts|[cm]?js)$/, ['.ts', '.tsx', '.mts', '.cts']],
  [/\.css$/, ['.scss', '.sass', '.less']],
];
/** ELF, and 64-bit Mach-O. */
const EXECUTABLE_SIGNATURES = ['7f454c46', 'cffaedfe'];
/** These names are also used for source directories, as in `src/build`. */
const OUTPUT_DIRECTORY_NAME =
  /^(build|out|output|target|bin|obj|lib|es|esm|cjs|deps|vendor|cache|te?mp|logs?|_?site|gen|generated)$/;
const PROJECT_MANIFEST =
  /^(package\.json|pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|pom\.xml|build\.(gradle(\.kts)?|sbt)|CMakeLists\.txt|meson\.build|Makefile|Gemfile|composer\.json|mix\.exs|pubspec\.yaml|.+\.(cs|fs)proj)$/;

/** `path` is relative to the worktree. That of a directory ends with a slash. */
export const isDependencyPath = (path: string) => DEPENDENCY_DIRECTORY.test(path);

export const isGeneratedFile = (path: string) => GENERATED_FILE.test(path);

export const isScratchFile = (path: string) => SCRATCH_FILE.test(path);

/** Whether the regular file at the absolute `path` is an executable binary, or lies beside its source. */
export function isCompiledFile(path: string): boolean {
  const hasSource = ([output, sources]: [RegExp, string[]]) =>
    output.test(path) && sources.some((extension) => existsSync(path.replace(output, extension)));
  if (COMPILED_EXTENSIONS.some(hasSource)) return true;
  const [descriptor, signature] = [openSync(path, 'r'), Buffer.alloc(4)];
  try {
    readSync(descriptor, signature);
  } finally {
    closeSync(descriptor);
  }
  return EXECUTABLE_SIGNATURES.includes(signature.toString('hex'));
}

export const isGeneratedPath = (path: string) =>
  isDependencyPath(path) || GENERATED_DIRECTORY.test(path) || isGeneratedFile(path);

export const hasOutputDirectoryName = (directory: string) => OUTPUT_DIRECTORY_NAME.test(basename(directory));

/** Whether the absolute path `directory` is a virtualenv, a tagged cache, or an output directory beside a manifest. */
export function isOutputDirectory(directory: string): boolean {
  if (['pyvenv.cfg', 'CACHEDIR.TAG'].some((name) => existsSync(join(directory, name)))) return true;
  return (
    hasOutputDirectoryName(directory) && readdirSync(dirname(directory)).some((name) => PROJECT_MANIFEST.test(name))
  );
}
