import { parse } from 'unbash';
import { type CheckScripts, isMakefile } from '../guard/check-scripts.ts';

/** A failing test step ends an `&&` list, so a known failure would hide new failures in the later steps. */

const TEST_STEP = /\b(tests?|jest|vitest|mocha|pytest|unittest|tap|ava)\b/;
const STEP_END = /\n\[ropeteam: step exited with (\d+)\]\n/;

/** These programs run no tests, though their arguments may name the test directory. */
const OTHER_STEP =
  /^(npx )?(cd|test|echo|rm|rimraf|mkdir|cp|tsc|eslint|prettier|biome|standard|xo|ruff|flake8|mypy|black)\s/;
/** These run a script, which may run tests under any name. */
const SCRIPT_STEP = /^((npm|pnpm|yarn|bun) run|make|(ba)?sh|node|python[\d.]*)\s/;
/** A line of a script file that starts a test runner, and neither handles nor pipes away its exit status. */
const RUNNER_LINE =
  /^[\s@]*(?!if |echo |printf |-)[^|#'"]*?(\b(jest|vitest|mocha|pytest|unittest|(npm|pnpm|yarn|cargo|go) (run )?test)| --test)(?=\s|$)[^|]*$/;
/** A line of a script file that cannot fail a check. */
const INERT_LINE = /^[\s@]*(#|$|(echo|printf|exit|rm|fi|esac)\b|\})/;

const isTestStep = (step: string) => TEST_STEP.test(step) && !OTHER_STEP.test(step);
const mayRunTests = (step: string) => isTestStep(step) || SCRIPT_STEP.test(step);

/** Cargo stops after the first test binary that fails. */
const disableFailFast = (step: string) =>
  step.includes('--no-fail-fast') ? step : step.replace(/^cargo test\b/, '$& --no-fail-fast');

/** The commands of a top-level `a && b && c`. Any other command line is a single step. */
function splitSteps(command: string): string[] {
  const { commands, errors } = parse(command);
  const list = commands.length === 1 && !errors?.length ? commands[0]?.command : undefined;
  if (list?.type !== 'AndOr' || list.operators.includes('||') || command.includes('<<')) return [command];
  return list.commands.map(({ pos, end }) => command.slice(pos, end));
}

/** Whether a command follows a test runner in a makefile's recipe, or in a shell script under `set -e`. */
function hasLineAfterTests(path: string, text: string): boolean {
  const joined = text.replaceAll('\\\n', ' ');
  const exitsOnError = /^(#!.*|\s*set) -(\w*e|o errexit)/m.test(text) && !/^\s*set \+e/m.test(text);
  const blocks = isMakefile(path) ? (joined.match(/(^\t.*\n?)+/gm) ?? []) : exitsOnError ? [joined] : [];
  return blocks.some((block) => {
    const lines = block.split('\n').filter((line) => !INERT_LINE.test(line));
    return lines.slice(0, -1).some((line) => RUNNER_LINE.test(line) && !/\binstall\b/.test(line));
  });
}

/** Whether a failing test keeps a later step of one of the check's scripts from running. */
export function stopsAtFailingTests({ packageScripts, files }: CheckScripts): boolean {
  const testScripts = packageScripts.filter(({ command }) => splitSteps(command).some(isTestStep));
  const runsTests = (step: string) =>
    isTestStep(step) || (!OTHER_STEP.test(step) && testScripts.some(({ name }) => step.split(/\s+/).includes(name)));
  return (
    packageScripts.some(
      ({ name, command }) => name.startsWith('posttest') || splitSteps(command).slice(0, -1).some(runsTests),
    ) || [...files].some(([path, text]) => hasLineAfterTests(path, text))
  );
}

/** Returns a command line with the same exit status as `command` that continues after a failing test step. */
export function buildExhaustiveCommand(command: string): string {
  const steps = splitSteps(command);
  if (!steps.slice(0, -1).some(mayRunTests)) return steps.map(disableFailFast).join(' && ');
  const lines = steps.flatMap((step) => [
    disableFailFast(step),
    `ropeteam_step=$?; printf '\\n[ropeteam: step exited with %s]\\n' $ropeteam_step`,
    `test $ropeteam_step = 0 || ${mayRunTests(step) ? 'ropeteam_status=' : 'exit '}$ropeteam_step`,
  ]);
  return ['ropeteam_status=0', ...lines, 'exit $ropeteam_status'].join('\n');
}

/** The output of each step that failed, for a run of `buildExhaustiveCommand` that exited with an error. */
export function selectFailedStepOutputs(output: string): string[] {
  const parts = output.split(STEP_END);
  const failed = parts.filter((_, index) => index % 2 === 0 && Number(parts[index + 1]) > 0);
  return failed.length ? failed : [output];
}
