// Signs that a check failed for a reason other than its failing tests, or stopped before it had run them all.
import { captureAll } from './test-run.ts';

const ERRORS_OUTSIDE_TESTS = [
  /^Jest: .*(coverage|threshold)/i,
  /^ERROR: Coverage for .* threshold/, // Vitest, c8 and nyc
  /^Coverage failure: /, // coverage.py
  /^\S+\(\d+,\d+\): error TS\d+:/, // tsc
  /^✖ \d+ problems? \([1-9]\d* errors?/, // ESLint
];

/** Mocha, unittest and `go test` print the same report whether or not they stopped at the first failure. */
const FAIL_FAST_OPTIONS = [
  { runner: /\b_?mocha\b/, option: /\s(-b|--bail)(\s|$)/ },
  { runner: /\bunittest\b|\bmanage\.py test\b/, option: /\s(-[bcqv]*f[bcqv]*|--failfast)(\s|$)/ },
  { runner: /\bgo test\b/, option: /\s--?failfast(=true)?(\s|$)/ },
];

const hasFailFastOption = (command: string) =>
  FAIL_FAST_OPTIONS.some(({ runner, option }) => runner.test(command) && option.test(command));

export function hasRunError(lines: string[], command: string): boolean {
  // Package managers echo a script after `>` or `$`, a shell with `set -x` after `+`, and make without a prefix.
  const echoedCommands = captureAll(lines, /^((?:[>$+]|go|python[\d.]*) .*)$/);
  return (
    [command, ...echoedCommands].some(hasFailFastOption) ||
    lines.some((line) => ERRORS_OUTSIDE_TESTS.some((pattern) => pattern.test(line)))
  );
}
