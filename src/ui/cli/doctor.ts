import { chooseSeat, installedAgents } from '../../actions/seating.ts';
import { checkDefaultProvider } from '../../actions/start.ts';
import type { Options } from '../../config/options.ts';
import { type Configuration, readConfiguration } from '../../config/project.ts';
import { getProviderSettings, isProviderSetting, withProviderVariables } from '../../config/provider-settings.ts';
import { usualCheck } from '../../config/usual-check.ts';
import { BUILTIN } from '../../config/vendors.ts';
import { resolveCommit } from '../../git/commits.ts';
import { findCheckout, gitVersion, rootOf } from '../../git/repository.ts';
import { describeCommands, wouldRunUnsandboxed } from '../../guard/command-trust.ts';
import { openSandbox } from '../../guard/sandbox/sandbox.ts';
import { getUntrustedCommands, trustOf } from '../../guard/trust.ts';
import { childEnvironment, variable } from '../../host/environment.ts';
import { runCommand } from '../../host/processes.ts';
import { explain, Refusal } from '../../host/refusal.ts';
import { ripgrepPath } from '../../host/ripgrep.ts';
import { once } from '../../host/serial.ts';
import { oneLine, paragraphs, table } from '../../host/text.ts';
import { keyVariables } from '../../models/providers.ts';
import { usersStore } from './opening.ts';
import { print, printJson } from './print.ts';

const root = once(() => rootOf(process.cwd()));
const configuration = once(async () => readConfiguration(await root()));
const trust = once(async () => trustOf(await usersStore(), await root(), (await configuration()).claims));

const listTrustRequirements = once(async () => {
  const { claims, options } = await configuration();
  const commands = await getUntrustedCommands(await usersStore(), await root(), claims);
  return [
    ...((await trust()) === 'trusted' ? [] : claims.lines),
    ...((await wouldRunUnsandboxed(commands, options)) ? describeCommands(commands) : []),
  ];
});

async function versionOf(program: string): Promise<string> {
  const { stdout, stderr, code } = await runCommand([program, '--version'], {
    cwd: '/',
    env: childEnvironment(),
    timeoutMs: 5000,
    most: 1000,
  });
  if (code !== 0) throw new Refusal(`It does not start (${stderr.trim()}). Install it again.`);
  return /\d[\d.]+/.exec(stdout)?.[0] ?? 'found';
}

/** Each says what it found, or throws the fix. */
const PROBES: Record<string, () => Promise<string>> = {
  node: async () => process.versions.node,
  git: gitVersion,
  bash: () => versionOf('bash'),
  ripgrep: async () => versionOf(ripgrepPath()),
  async state() {
    const { home, url } = await usersStore();
    return url ? `${home}, and PostgreSQL at ${new URL(url).host}` : home;
  },
  async sandbox() {
    const sandbox = await openSandbox([], () => {});
    if ('missing' in sandbox) return `none, so shell commands need a rule or your approval: ${sandbox.missing}`;
    await sandbox.close();
    return 'works';
  },
  async model() {
    const loaded = await configuration().catch(() => undefined);
    const options: Options = loaded?.options ?? {};
    const project = await loaded?.project(true);
    const provider = loaded?.provider ?? getProviderSettings([]);
    return withProviderVariables(provider.all, () => {
      const lead = chooseSeat({ agent: options.agent, model: options.model, options, project });
      checkDefaultProvider(options, lead, provider);
      return `${lead.model} by default; keys set: ${keyVariables().filter(variable).join(', ') || 'none'}`;
    });
  },
  async agents() {
    const layers = (await configuration().catch(() => undefined))?.layers ?? [];
    const own = layers.flatMap((layer) => Object.keys(layer.agents ?? {}));
    return [...new Set([BUILTIN, ...installedAgents(), ...own])].join(', ');
  },
  async repository() {
    const checkout = await findCheckout(process.cwd());
    if (!checkout)
      return 'none here, so members would edit this folder directly; `git init` and commit to get worktrees';
    if (await resolveCommit(checkout, 'HEAD')) return checkout.path;
    throw new Refusal('It has no commits. Make one first.');
  },
  async settings() {
    const { layers } = await configuration();
    if ((await listTrustRequirements()).length)
      throw new Refusal('This folder asks for what is listed below. If you agree, run with --trust.');
    return layers.length ? `${new Set(layers.map((layer) => layer.file)).size} read` : 'none';
  },
  check: async () =>
    (await configuration().catch(() => undefined))?.options.check ??
    (await usualCheck(await root())) ??
    'none found, so work would land unchecked; name one with --check',
};

/** Each effective setting, with the file that it comes from. Values of variables are left out, as they may be keys. */
async function settingsOf({ layers, options, project: read, warnings, ignored }: Configuration) {
  const isTrusted = (await trust()) === 'trusted';
  const project = await read(isTrusted);
  const chosen = layers.flatMap(({ file, options: own }, index) =>
    Object.entries(own).flatMap(([key, value]) => {
      const isOverridden =
        !Array.isArray(value) && layers.slice(index + 1).some((later) => Object(later.options)[key] !== undefined);
      return value === undefined || isOverridden || !(key in options)
        ? []
        : [value].flat().map((each) => ({ key, value: String(each), from: file }));
    }),
  );
  const effective = [
    ...chosen,
    ...layers.flatMap(({ file, hooks, env }) => [
      ...(project.hooks.length ? hooks : []).map((hook) => ({
        key: `hook ${hook.event}`,
        value: `${hook.command ?? hook.prompt ?? hook.type}`,
        from: file,
      })),
      ...Object.keys(env).flatMap((name) =>
        name in project.env || isProviderSetting(name) ? [{ key: 'env', value: name, from: file }] : [],
      ),
    ]),
    ...project.instructions.map(({ file }) => ({ key: 'instructions', value: '', from: file })),
    ...project.roles.flatMap(({ name, file }) => (file ? [{ key: 'role', value: name, from: file }] : [])),
    ...project.skills.map(({ name, folder }) => ({ key: 'skill', value: name, from: folder })),
    ...Object.keys(project.servers).map((name) => ({ key: 'MCP server', value: name, from: '' })),
  ];
  return { effective, untrusted: await listTrustRequirements(), ignored, warnings };
}

export async function doctor({ json }: { json?: boolean }): Promise<void> {
  const findings = await Promise.all(
    Object.entries(PROBES).map(([name, probe]) =>
      probe().then(
        (detail) => ({ name, ok: true, detail }),
        (error) => ({ name, ok: false, detail: explain(error) }),
      ),
    ),
  );
  const ok = findings.every((finding) => finding.ok);
  // Whatever keeps them from being read is among the findings.
  const settings = await configuration()
    .then(settingsOf)
    .catch(() => undefined);
  process.exitCode = ok ? 0 : 1;
  if (json) return printJson({ ok, findings, settings });
  const here = `${await root().catch(() => process.cwd())}/`;
  const list = (heading: string, rows: string[][] = []) =>
    rows.length && `${heading}\n${table(rows, '  ').replaceAll(here, '')}`;
  print(
    paragraphs(
      table(findings.map(({ name, ok, detail }) => [ok ? 'ok' : 'FIX', name, detail])),
      list(
        'Needs --trust',
        settings?.untrusted.map((line) => [line.replaceAll('\n', '\\n')]),
      ),
      list(
        'Settings',
        settings?.effective.map(({ key, value, from }) => [key, oneLine(value, 50), from]),
      ),
      list(
        'Ignored',
        settings?.ignored.map((line) => [line]),
      ),
      list(
        'Warnings',
        settings?.warnings.map((line) => [line]),
      ),
    ),
  );
}
