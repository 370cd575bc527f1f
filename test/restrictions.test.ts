import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { chooseSeat } from '../src/actions/seating.ts';
import { checkOptions, planTeam } from '../src/actions/start.ts';
import { underCeiling } from '../src/config/ceiling.ts';
import { parseOptions } from '../src/config/options.ts';
import { readConfiguration } from '../src/config/project.ts';
import { findRole, parseRole } from '../src/config/roles.ts';
import { parseRestriction, parseRule } from '../src/config/rules.ts';
import { decideUse } from '../src/guard/permissions.ts';
import { matchesDomain, matchesPath, matchesTool } from '../src/guard/rules.ts';
import { KEY, scratch } from './support/world.ts';

vi.mock('../src/config/files.ts', async (importOriginal) => {
  const files = await importOriginal();
  return { ...files, managedFiles: () => files.managedFiles(resolve(files.claudeFolder(), '../managed')) };
});

const USER = '../home/.claude/settings.json';
const MANAGED = '../home/managed/managed-settings.json';
const PROJECT = '.claude/settings.json';

const formatRole = (head) => `---\n${head}\n---\nBody.`;

/** Writes `files`, with objects as JSON, and reads the configuration in this process. */
async function loadConfiguration(files) {
  const root = resolve(scratch(), 'app (copy)');
  const home = resolve(root, '../home');
  const env = { HOME: home, CLAUDE_CONFIG_DIR: '', XDG_CONFIG_HOME: '', ANTHROPIC_API_KEY: KEY };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(resolve(root, path)), { recursive: true });
    writeFileSync(resolve(root, path), typeof content === 'string' ? content : JSON.stringify(content));
  }
  const configuration = await readConfiguration(root);
  return { root, home, configuration, options: configuration.options, project: await configuration.project(true) };
}

function createPolicy(overrides) {
  const root = scratch();
  const paths = { root, folder: root, home: '/state', trees: '/state/trees', scratch: '/state/scratch' };
  return { allow: [], ask: [], deny: [], mode: 'default', readable: [], isSandboxed: true, ...paths, ...overrides };
}

test.each([
  ['app/(admin)/**', 'app/(admin)/page.tsx', 'app/admin/page.tsx'],
  ['app/[id]/**', 'app/[id]/page.tsx', 'app/id/page.tsx'],
  ['app/[[...slug]]/*.{ts,tsx}', 'app/[[...slug]]/page.tsx', 'app/[[...slug]]/page.js'],
  ['[user-id]', 'app/[user-id]/page.tsx', 'app/u/page.tsx'],
  ['{{name}}/*.[ch]', '{{name}}/main.c', '{{name}}/main.o'],
  ['c++/@scope/a b!|$"x"', 'c++/@scope/a b!|$"x"', 'c/@scope/a b!'],
  ['../other/**', '../other/key', 'other/key'],
])('G6: the path rule %s matches %s and not %s', (specifier, matching, other) => {
  for (const root of ['/repo', '/my (old) [repo] {a,b}+'])
    expect([matching, other].map((path) => matchesPath(specifier, root, true, resolve(root, path)))).toEqual([
      true,
      false,
    ]);
});

test('an absolute path with one leading slash restricts, and grants nothing', () => {
  const results = [true, false].map((isBroad) =>
    matchesPath('/work/repo/keys', '/work/repo', isBroad, '/work/repo/keys/a'),
  );
  expect(results).toEqual([true, false]);
});

test('domains and MCP tool names match in their normalized form', () => {
  expect(matchesDomain('domain: *.Bücher.test.', 'www.xn--bcher-kva.test')).toBe(true);
  expect(matchesTool(parseRule('mcp__my.server__do.thing').tool, 'mcp__my_server__do_thing')).toBe(true);
});

test.each([
  ['Bahs(rm *)', 'expected Bash'],
  ['Bash.', 'expected Bash'],
  ['mcp_github', 'no known tool'],
  ['mcp__github(delete_repo)', 'takes only a parameter'],
  ['WebFetch(example.com)', 'WebFetch(domain:example.com)'],
  ['WebFetch(domain:https://example.com/)', 'no scheme'],
  ['Bash(command:rm *)', 'no parameter name'],
  ['Read($HOME/.ssh/**)', 'not expanded'],
  ['Read(".env")', 'quotes'],
  ['Read(.env, .env.local)', 'its own entry'],
  ['Edit(secrets:*)', 'for commands'],
  ['Edit(secrets\\key)', 'separated by /'],
])('G6: the deny rule %s is rejected in flags, settings and roles', async (rule, cause) => {
  expect(() => parseOptions({ deny: [rule] }, String)).toThrow(cause);
  await expect(loadConfiguration({ [PROJECT]: { permissions: { ask: [rule] } } })).rejects.toThrow(cause);
  await expect(parseRole('r.md', formatRole(`disallowedTools: Write, ${rule}`))).rejects.toThrow(cause);
});

test('rules for tools that ropeteam lacks, and Claude Code’s other keys, load', async () => {
  const deny = ['WebSearch', 'NotebookEdit(*.ipynb)', 'PowerShell(rm *)', 'Task(Explore)', 'mcp__*', 'Bash(command:*)'];
  const permissions = { deny, denyInsteadOfPrompting: true };
  const settings = {
    permissions,
    enabledMcpjsonServers: [],
    defaultMode: 'acceptEdits',
    disallowedTools: [],
    hooks: { PostCompact: [] },
    sandbox: { excludedCommands: [] },
  };
  expect((await loadConfiguration({ [PROJECT]: settings })).options.deny).toEqual(deny);
});

test.each(['Grep(secrets/**)', 'Glob(secrets/**)'])('the deny rule %s makes the path unreadable', (rule) => {
  const policy = createPolicy({ deny: [parseRestriction(rule)] });
  const kinds = ['secrets/a', 'src'].map((path) => decideUse(policy, { tool: 'Grep', input: { path } }).kind);
  expect(kinds).toEqual(['deny', 'allow']);
});

test.each([
  [{ permisions: {} }, 'expected permissions'],
  [{ deny: ['Bash'] }, 'expected permissions.deny'],
  [{ disallowedTools: ['Bash'] }, 'would restrict nothing'],
  [{ permissions: { denied: ['Bash'] } }, 'would restrict nothing'],
  [{ permissions: { defaultMode: 'paln' } }, 'must be one of plan'],
  [{ defaultMode: 'plan' }, 'expected permissions.defaultMode'],
  [{ permissions: { deny: ['Shell'] } }, 'names no known tool'],
  [{ PreToolUse: [] }, 'expected hooks.PreToolUse'],
  [{ hooks: { PreToolUs: [] } }, 'expected PreToolUse'],
  [{ hooks: { Stop: [{ hooks: [{ type: 'comand', command: 'x' }] }] } }, 'must be command'],
  [{ crossSessionInbound: 'Refuse' }, 'must be accept or hold or refuse'],
  [{ sandbox: true }, 'sandbox must be of type object'],
  [{ sandbox: { denyRead: ['a'] } }, 'expected sandbox.filesystem.denyRead'],
  [{ sandbox: { filesystem: { denyRead: 'a' } } }, 'must be of type array'],
  [{ sandbox: { network: { deniedDomains: ['https://a.test'] } } }, 'must be a host'],
  [{ deniedMcpServers: [{ name: 'a' }] }, 'deniedMcpServers.0'],
])('G6: the settings %j stop the run', async (settings, cause) => {
  await expect(loadConfiguration({ [PROJECT]: settings })).rejects.toThrow(cause);
});

test('a misspelt option in ropeteam’s own settings stops the run', async () => {
  await expect(loadConfiguration({ '.ropeteam/settings.json': { chekc: 'true' } })).rejects.toThrow('expected check');
});

test.each([
  ['Plan', 'plan'],
  ['dont-ask', 'dontAsk'],
  ['BypassPermissions', 'default'],
  ['allowEdits', 'default'],
])('the defaultMode %s gives %s', async (defaultMode, expected) => {
  expect((await loadConfiguration({ [USER]: { permissions: { defaultMode } } })).options.permissionMode).toBe(expected);
});

test('the sandbox block maps to options, and a repository’s allowRead needs trust', async () => {
  const { root, home, options, project, configuration } = await loadConfiguration({
    [USER]: {
      sandbox: {
        failIfUnavailable: true,
        allowUnsandboxedCommands: false,
        filesystem: { denyRead: ['~/notes/', '//srv/keys', '.'], ask: [{ path: '/srv/out', access: 'write' }] },
        network: { deniedDomains: ['a.test.'] },
        credentials: { files: [{ path: '~/.pgpass', mode: 'mask' }], envVars: [{ name: 'REGION', mode: 'deny' }] },
      },
    },
    [PROJECT]: {
      sandbox: { allowUnsandboxedCommands: true, filesystem: { allowRead: ['~/data'], denyWrite: ['./db'] } },
    },
  });
  expect(options).toMatchObject({
    sandbox: 'required',
    allowRead: [`${home}/data`],
    denyRead: [`${home}/notes`, '/srv/keys', `${home}/.claude`, `${home}/.pgpass`],
    denyWrite: ['/srv/out', `${root}/db`],
    denyHost: ['a.test'],
  });
  expect([project.env, configuration.claims.lines]).toEqual([{ REGION: '' }, [`read access to ${home}/data`]]);
  expect(underCeiling(options, {}).options).toMatchObject({ allowRead: [], denyHost: ['a.test'] });
  const use = { tool: 'Bash', input: { command: 'make', dangerouslyDisableSandbox: true } };
  expect(decideUse(createPolicy({ ...project.restrictions, mode: 'bypassPermissions' }), use).kind).toBe('deny');
});

test('autoAllowBashIfSandboxed: false and blockReadsOutsideWorkingDirectories bind', async () => {
  const { project } = await loadConfiguration({
    [USER]: {
      sandbox: { autoAllowBashIfSandboxed: false },
      permissions: { blockReadsOutsideWorkingDirectories: true },
    },
  });
  const policy = createPolicy({ ...project.restrictions, allow: [parseRule('Read(//srv/**)')] });
  const uses = [
    { tool: 'Bash', input: { command: 'make' } },
    { tool: 'Read', input: { file_path: '/srv/a' } },
    { tool: 'Read', input: { file_path: 'a' } },
  ];
  expect(uses.map((use) => decideUse(policy, use).kind)).toEqual(['ask', 'deny', 'allow']);
});

test('G6: managed-only lists exclude the grants of other files and of flags', async () => {
  const { root, configuration, project } = await loadConfiguration({
    [MANAGED]: {
      allowManagedPermissionRulesOnly: true,
      permissions: { allow: ['Bash(make)'] },
      sandbox: {
        enabled: true,
        network: { allowManagedDomainsOnly: true, allowedDomains: ['a.test'] },
        filesystem: { allowManagedReadPathsOnly: true },
      },
    },
    [PROJECT]: {
      permissions: { allow: ['Bash'], deny: ['WebFetch'] },
      sandbox: { network: { allowedDomains: ['b.test'] } },
    },
  });
  const flags = { model: 'anthropic/claude-haiku-4-5', allow: ['Edit'], allowRead: ['/srv'] };
  const { options, warnings } = await planTeam(root, configuration, false, flags);
  expect(options).toMatchObject({ allow: ['Bash(make)'], deny: ['WebFetch'], allowHost: ['a.test'], allowRead: [] });
  expect([configuration.claims.lines, warnings.length]).toEqual([[], 4]);
  expect(() => checkOptions({ ...options, sandbox: 'off' }, project)).toThrow('Managed settings require the sandbox');
  const policy = createPolicy({ isSandboxed: false, hasManagedRulesOnly: true });
  expect(decideUse(policy, { tool: 'Bash', input: { command: 'make' } })).toMatchObject({
    kind: 'ask',
    rule: undefined,
  });
});

const SERVERS = {
  local: { command: 'node', args: ['a.js'] },
  remote: { url: 'https://API.a.test/mcp' },
  lookalike: { url: 'https://b.test/x.a.test/' },
};

test.each([
  [{}, {}, ['local', 'remote', 'lookalike']],
  [{ allowedMcpServers: [] }, {}, []],
  [{ allowedMcpServers: [] }, { allowedMcpServers: [{ serverName: 'local' }] }, ['local']],
  [{ allowedMcpServers: [], allowManagedMcpServersOnly: true }, { allowedMcpServers: [{ serverName: 'local' }] }, []],
  [{ allowedMcpServers: [{ serverUrl: 'https://*.a.test/*' }, { serverName: 'lookalike' }] }, {}, ['remote']],
  [
    { deniedMcpServers: [{ serverCommand: ['node', 'a.js'] }] },
    { deniedMcpServers: [{ serverUrl: '*://b.test' }] },
    ['remote'],
  ],
  [{ strictPluginOnlyCustomization: ['mcp'] }, {}, []],
])(
  'with %j managed and %j for the user, the project and its roles get the servers %j',
  async (managed, user, names) => {
    const { project } = await loadConfiguration({
      [MANAGED]: managed,
      [USER]: user,
      '.mcp.json': { mcpServers: SERVERS },
      '.claude/agents/r.md': formatRole(JSON.stringify({ mcpServers: [SERVERS] })),
    });
    expect([project, findRole(project.roles, 'r')].map(({ servers }) => Object.keys(servers))).toEqual([names, names]);
  },
);

test('managed-mcp.json replaces every other server', async () => {
  const { project } = await loadConfiguration({
    '../home/managed/managed-mcp.json': { mcpServers: { company: { command: 'company' } } },
    '../home/.claude.json': { mcpServers: SERVERS },
    '.mcp.json': { mcpServers: SERVERS },
  });
  expect(Object.keys(project.servers)).toEqual(['company']);
});

test.each([
  'tools: Read, Bash (git diff:*)',
  'tools: Read, Bash[git diff]',
  'tools: Read, -Bash',
  'tools: All except Bash',
  'tools:\n  Read: true\n  Bash: deny',
  'tools:\n  - Bash: false\n  - 1',
  'tools: Read\nallowedTools: Bash',
  'disallowedTools:\n  Bash: false',
  'tool: Read',
  'deniedTools: Bash',
  'description: a: b\ndisalowedTools: Bash',
  'description: a\n  tools: Read',
  'description: a\ntools = Read',
  'description: a\ntools Read, Grep',
  'permissionMode: paln',
])('G6: a role with %j cannot be spawned, and hides the user’s role of that name', async (head) => {
  const { project } = await loadConfiguration({
    '../home/.claude/agents/auditor.md': formatRole('name: auditor'),
    '.claude/agents/other-name.md': formatRole(`name: auditor\n${head}`),
  });
  expect(() => findRole(project.roles, 'auditor')).toThrow('other-name.md is not a usable role');
});

test('a role’s rules keep nested parentheses and brackets, and an unknown tool only gets a warning', async () => {
  const { project, configuration } = await loadConfiguration({
    '.claude/agents/r.md': formatRole('tools: Read Edit(app/(a b)/[id]/**), docker\npermissionMode: Plan'),
  });
  expect(findRole(project.roles, 'r')).toMatchObject({
    tools: ['Read', 'Edit(app/(a b)/[id]/**)', 'docker'],
    mode: 'plan',
  });
  expect(configuration.warnings).toEqual([expect.stringContaining('unknown tools, which they do not get: docker (r)')]);
});

const planWith = async (files, options = {}) => {
  const { root, configuration } = await loadConfiguration(files);
  return planTeam(root, configuration, true, options);
};

test.each([
  [{ [USER]: { availableModels: ['haiku', 'opus-5'] } }, {}, 'Choose one of haiku'],
  [{ [MANAGED]: { availableModels: ['haiku'] }, [USER]: { availableModels: ['sonnet'] } }, {}, 'availableModels'],
  [{ [MANAGED]: { availableModels: ['claude-sonnet-5'], availableModelsMatch: 'exact' } }, {}, 'availableModels'],
  [{ [MANAGED]: { deniedModels: ['Opus'] } }, { teammateModel: 'opus' }, 'deniedModels'],
  [{ [MANAGED]: { deniedModels: ['claude-haiku-4-5-20251001'] } }, { model: 'claude-haiku-4-5' }, 'deniedModels'],
  [{ [MANAGED]: { allowedProviders: ['bedrock'] } }, {}, 'allowedProviders'],
  [{ [MANAGED]: { allowedProviders: ['anthropic'] } }, { model: 'ollama/a' }, 'allowedProviders'],
  [{ [MANAGED]: { forceLoginOrgUUID: 'a' } }, {}, 'requires a Claude Code login'],
  [{ [USER]: { forceLoginMethod: 'gateway' } }, {}, 'requires a Claude Code login'],
  [{ [MANAGED]: { policyHelper: { path: '/a' } } }, {}, 'has a policyHelper'],
])('G6: the model restriction %j stops a run with %j', async (files, options, cause) => {
  await expect(planWith(files, options)).rejects.toThrow(cause);
});

test('a permitted model runs, and a size that the settings exclude falls back to the parent’s model', async () => {
  const files = { [USER]: { availableModels: ['claude-sonnet-5'], forceLoginMethod: 'claudeai' } };
  const { lead, options, project } = await planWith(files);
  expect(chooseSeat({ model: 'haiku', parent: lead, options, project }).model).toBe(lead.model);
});

test.each([
  [{ apiKeyHelper: 'true' }, {}],
  [{ env: { ANTHROPIC_BASE_URL: 'http://127.0.0.1:9' } }, { model: 'sonnet' }],
])('G11: with %j and %j, another provider’s key gets no request', async (settings, options) => {
  const { root, configuration } = await loadConfiguration({ [PROJECT]: settings });
  vi.stubEnv('ANTHROPIC_API_KEY', '');
  vi.stubEnv('OPENAI_API_KEY', KEY);
  await expect(planTeam(root, configuration, true, options)).rejects.toThrow('no key that ropeteam can use');
  expect((await planTeam(root, configuration, true, { model: 'openai/a' })).lead.model).toBe('openai/a');
});

test('G6: a misspelt MCP server stops the run, and other rules with no effect get a warning', async () => {
  const servers = { '.mcp.json': { 'my.stock': { command: 'a' }, db1: { command: 'a' } } };
  const permissions = { deny: ['mcp__my_stok__delete'] };
  await expect(planWith({ ...servers, [PROJECT]: { permissions } })).rejects.toThrow('(expected my_stock)');
  const deny = ['mcp__my.stock__delete', 'mcp__my*', 'mcp__db2', 'SendMessage', 'DesignSync'];
  const { warnings } = await planWith({ ...servers, [USER]: { permissions }, [PROJECT]: { permissions: { deny } } });
  expect(warnings).toEqual([
    expect.stringMatching(/knows: DesignSync\.$/),
    expect.stringMatching(/db1: mcp__my_stok__delete\W+(and )?mcp__db2\.$/),
    expect.stringMatching(/always have: SendMessage\.$/),
  ]);
});
