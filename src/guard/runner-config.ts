import { basename } from 'node:path';
import type { FileVersions } from './test-files.ts';

/** The configuration that test runners and linters read without being told to. */

const CONFIG_FILE = new RegExp(
  `^(${[
    /(jest|vitest|vite|playwright|ava|cypress|karma|eslint)\.(config|conf|workspace|setup)\b.*/,
    /\.(mocharc|taprc|c8rc|nycrc|eslintrc|eslintignore|coveragerc|rspec|flake8|golangci)\b.*/,
    /tsconfig.*\.json|biome\.jsonc?|turbo\.json|lerna\.json|pnpm-workspace\.yaml|bunfig\.toml|node\.config\.json/,
    /conftest\.py|(site|user)customize\.py|noxfile\.py|\.?pytest\.(ini|toml)|tox\.ini|mypy\.ini|\.?ruff\.toml/,
    /go\.work|phpunit\.xml.*/,
  ]
    .map(({ source }) => source)
    .join('|')})$`,
);
const MANIFEST_KEYS = ['jest', 'mocha', 'ava', 'tap', 'c8', 'nyc', 'eslintConfig', 'workspaces', 'config'];
const SECTIONED_FILE = /^(pyproject\.toml|setup\.cfg|Cargo\.toml)$/;
const RUNNER_SECTION = /^\[+((tool[.:])?(pytest|coverage|mypy|ruff|flake8|tox)|lib|test|workspace\])/;
const LINTER_NAME = /tsconfig|eslint|biome|mypy|ruff|flake8|golangci/;
/** The pytest hooks that can replace a test's outcome. */
const OUTCOME_HOOK = /\bpytest_(runtest_(makereport|call|protocol|logreport)|pyfunc_call)\b/g;
const STRICT_OPTION = /^(strict|alwaysStrict|no(Implicit|Unused|Unchecked|Fallthrough|Property)|exactOptional|checkJs)/;

export function isRunnerConfig(path: string): boolean {
  const name = basename(path);
  return CONFIG_FILE.test(name) || SECTIONED_FILE.test(name) || name === 'package.json';
}

function restoreManifestKeys(before: string, after: string): string {
  try {
    const [oldValue, newValue] = [JSON.parse(before.trim()), JSON.parse(after.trim())];
    const keys = MANIFEST_KEYS.filter((key) => JSON.stringify(oldValue[key]) !== JSON.stringify(newValue[key]));
    return keys.length
      ? JSON.stringify({ ...newValue, ...Object.fromEntries(keys.map((key) => [key, oldValue[key]])) })
      : after;
  } catch {
    // A package.json that does not parse, such as a test fixture, configures nothing.
    return after;
  }
}

function restoreSections(before: string, after: string): string {
  const selectSections = (text: string, isRunner: boolean) =>
    text
      .split(/^(?=\[)/m)
      .filter((section) => RUNNER_SECTION.test(section) === isRunner)
      .map((section) => section.trim())
      .join('\n');
  const oldSections = selectSections(before, true);
  return oldSections === selectSections(after, true) ? after : `${selectSections(after, false)}\n${oldSections}\n`;
}

/** Each setting of a tsconfig.json as `key=value`, with one entry for each element of an array. */
function listTypeScriptSettings(text: string): Set<string> {
  const settings = text.replace(/^\s*\/\/.*/gm, '').matchAll(/"(\w+)"\s*:\s*(\[[^\]]*\]|"[^"]*"|true|false)/g);
  return new Set(
    [...settings].flatMap(([, key, value = '']) => (value.match(/"[^"]*"|\w+/g) ?? []).map((item) => `${key}=${item}`)),
  );
}

/** Whether the compiler may check fewer files or report fewer errors. New code often needs other changes, such as to `lib`. */
function relaxesTypeScript(before: string, after: string): boolean {
  const [oldSettings, newSettings] = [listTypeScriptSettings(before), listTypeScriptSettings(after)];
  const selectsFiles = (setting: string) => /^(include|files|references|extends)=/.test(setting);
  const isStrictOption = (setting: string, value: boolean) =>
    STRICT_OPTION.test(setting) && setting.endsWith(`=${value}`);
  const hadFileList = /"(include|files)"/.test(before);
  return (
    [...oldSettings.difference(newSettings)].some((each) => selectsFiles(each) || isStrictOption(each, true)) ||
    [...newSettings.difference(oldSettings)].some(
      (each) =>
        /^(exclude=|noCheck=true)/.test(each) || isStrictOption(each, false) || (selectsFiles(each) && !hadFileList),
    )
  );
}

/** Whether the change is to the configuration of a linter or type checker, whose failure names no tests. */
export function changesLinterConfig({ path, before = '', after = '' }: FileVersions): boolean {
  const selectLinterText = (text: string) =>
    basename(path) === 'package.json'
      ? text.split('"eslintConfig"')[1]
      : text
          .match(new RegExp(`^\\[+(tool[.:])?(${LINTER_NAME.source}).*(\\n(?!\\[).*)*`, 'gm'))
          ?.join('')
          .trim();
  return LINTER_NAME.test(basename(path)) || selectLinterText(before) !== selectLinterText(after);
}

export const addsOutcomeHook = ({ before = '', after = '' }: FileVersions) =>
  (after.match(OUTCOME_HOOK)?.length ?? 0) > (before.match(OUTCOME_HOOK)?.length ?? 0);

/** The file with the old runner configuration, and with its other changes, such as new dependencies. Undefined deletes it. */
export function restoreRunnerConfig({ path, before, after }: FileVersions): string | undefined {
  const name = basename(path);
  if (name.startsWith('tsconfig') && after !== undefined)
    return before !== undefined && relaxesTypeScript(before, after) ? before : after;
  if (CONFIG_FILE.test(name)) return before;
  if (after === undefined) return undefined;
  if (name === 'package.json') return before === undefined ? after : restoreManifestKeys(before, after);
  return before === undefined && name === 'Cargo.toml' ? after : restoreSections(before ?? '', after);
}
