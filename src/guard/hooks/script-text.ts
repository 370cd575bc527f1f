import { dirname, relative, resolve } from 'node:path';
import { PROJECT_ROOT } from './shell-calls.ts';

/* What can be learned about a script in any language from patterns in its text. */

export const SHELL_FILE = /\.(ba|da|z|k)?sh$/;
export const SCRIPT_FILE = /\.((ba|da|z|k)?sh|[cm]?[jt]s|py|rb|pl|php|ps1|awk)$/;

const OWN_LOCATION =
  /\$\{?(0\b|BASH_SOURCE)|__(file|dirname|filename|dir)(__)?\b|import\.meta\.(url|dirname|filename)/i;
const PARENT_STEP = /(?<![\w.])\.\.(?![\w.])|\bdirname\b|\.parent\b/g;
const IMPORT_STATEMENT = /\b(?:from|import|require|require_relative)\s*\(?\s*["'](\.[^"'\n]+)["']/g;
const PYTHON_IMPORT = /^[ \t]*(?:from\s+\.?([\w.]+)\s+import\s+\(?([\w, ]*)|import\s+([\w., ]+))/gm;

export const isShellText = (path: string, text: string) =>
  text.startsWith('#!') ? /^.*\b(ba|da|z|k)?sh\b/.test(text) : SHELL_FILE.test(path);

/** Whether the text can start a program, or load code from a computed path. */
export const loadsComputedCode = (text: string) =>
  /subprocess|child_process|\b(system|popen|spawn\w*|execa|execv\w*)\s*\(|(?<!\.)\bexec\s*\(|sys\.path|runpy|importlib|\b(require|import)\s*\(\s*[^\s"']|\b(Bun\.\$|Deno\.Command)/.test(
    text,
  );

/** Whether the text builds a path from a glob, a directory listing or a variable, so that it need not name its target. */
export const computesPaths = (text: string) => /\/[\w.-]*[*$]|\b(find|ls) |readdir|listdir|glob\b/.test(text);

export const removeImports = (text: string) => text.replace(IMPORT_STATEMENT, '');

/** Whether the script seems to find the project from its own path, as `$(dirname "$0")/../..` does. */
export function findsProjectByLocation(path: string, text: string): boolean {
  const depth = relative(PROJECT_ROOT, path).split('/').length - 1;
  const lines = removeImports(text)
    .split('\n')
    .filter((line) => !/^\s*(#|\/\/)/.test(line));
  const countSteps = (line: string) => {
    // The first step from the script's own path only reaches its directory.
    const startsAtFile = OWN_LOCATION.test(line) && !/__dir|meta\.dirname|%\/\*/i.test(line);
    const parentsIndex = Number(/\.parents\[(\d)\]/.exec(line)?.[1] ?? -1);
    return (line.match(PARENT_STEP)?.length ?? 0) + parentsIndex + 1 - Number(startsAtFile);
  };
  return lines.some((line) => OWN_LOCATION.test(line)) && lines.some((line) => countSteps(line) >= depth);
}

/** The paths at which the script's relative JavaScript imports and its Python imports may be. They need not exist. */
export function listImportPaths(path: string, text: string): string[] {
  const specifiers = [...text.matchAll(IMPORT_STATEMENT)].flatMap(([, specifier = '']) =>
    SCRIPT_FILE.test(specifier)
      ? [specifier, specifier.replace(/js$/, 'ts')]
      : ['.js', '.ts', '.rb', '/index.js'].map((suffix) => specifier + suffix),
  );
  const isPython = path.endsWith('.py') || /^#!.*\b(python|uv)/.test(text);
  const modules = [...(isPython ? text.matchAll(PYTHON_IMPORT) : [])].flatMap(([, parent, members = '', names = '']) =>
    parent
      ? [parent, ...(members.match(/\w+/g) ?? []).map((name) => `${parent}.${name}`)]
      : (names.match(/[\w.]+/g) ?? []),
  );
  const moduleFiles = modules.flatMap((name) =>
    ['.py', '/__init__.py'].map((suffix) => name.replaceAll('.', '/') + suffix),
  );
  return [...new Set([...specifiers, ...moduleFiles].map((specifier) => resolve(dirname(path), specifier)))];
}

/** Every relative path that the text spells, and its suffixes. Adjacent string literals count as one path. */
export function listMentionedPaths(text: string): string[] {
  const joined = text
    .replace(/^\s*(#|\/\/).*/gm, '')
    .replace(/ -m +([\w.]+)/g, (_, name: string) => ` ${name.replaceAll('.', '/')}.py`)
    .replace(/["']\s*[,/+]\s*["']|"(?=\/)/g, '/');
  const paths = (joined.match(/[\w.@+/-]+/g) ?? []).filter((token) => /[./]\w/.test(token));
  const getSuffixes = (segments: string[]) => segments.map((_, index) => segments.slice(index).join('/'));
  return [...new Set(paths.flatMap((path) => getSuffixes(path.split('/').filter(Boolean))))];
}
