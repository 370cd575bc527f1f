/** How each vendor's agent differs from plain ACP. `npm run test:agents` runs all of them but Cursor's. */

export const BUILTIN = 'builtin';

/** What agents call the MCP server of the team tools. `ropeteam` is taken where the user has set up a guest. */
export const TEAM_SERVER = 'team';

/** Where a program keeps its login and configuration. In the sandbox it may read and write them. */
interface LoginPaths {
  /** Relative to the home directory. */
  homePaths?: string[];
  /** Variables that name such a path. */
  pathVariables?: string[];
}

/** A cloud provider's login, which an agent gets only if one of the variables `enabledBy` is set. */
interface CloudLogin extends LoginPaths {
  enabledBy: string[];
  variables: RegExp;
}

const AWS_LOGIN = {
  variables: /^AWS_/,
  homePaths: ['.aws'],
  pathVariables: ['AWS_CONFIG_FILE', 'AWS_SHARED_CREDENTIALS_FILE', 'AWS_WEB_IDENTITY_TOKEN_FILE'],
};
const GOOGLE_CLOUD_LOGIN = {
  variables: /^(GOOGLE_(APPLICATION|CLOUD)_|CLOUDSDK_|VERTEX_|CLOUD_ML_REGION$|GCLOUD_PROJECT$)/,
  homePaths: ['.config/gcloud'],
  pathVariables: ['GOOGLE_APPLICATION_CREDENTIALS', 'CLOUDSDK_CONFIG'],
};
const AZURE_LOGIN = { variables: /^AZURE_/, homePaths: ['.azure'], pathVariables: ['AZURE_CONFIG_DIR'] };

export interface Vendor extends LoginPaths {
  /** The vendor's own command. The agent counts as installed if this or its adapter is on PATH. */
  program?: string;
  /** A package that speaks ACP for it, and is fetched if its program is missing. */
  adapter?: { program: string; spec: string };
  args?: string[];
  /** A file that ropeteam keeps for it. `{file}` in `args` or `env` stands for its path. */
  file?: { name: string; text: string };
  /** Text is a default. An object is merged into the JSON that the user's variable holds. */
  env?: Record<string, string | object>;
  /** The `_meta` of a session. */
  meta?: Record<string, unknown>;
  /** The mode in which it asks before it acts. */
  mode?: string;
  install?: string;
  login?: string;
  /** The variables with which it may sign in, and that configure it. It sees no other key. */
  keys?: RegExp;
  /** More variables that configure it. */
  variables?: RegExp;
  cloudLogins?: CloudLogin[];
  /** As `homePaths`, but created if they are missing. */
  homeDirectories?: string[];
  /** Its file tools ask before each read, so `Read` rules bind it even with no sandbox. */
  asksBeforeReading?: boolean;
  /** It does not ask before a command such as `cat`, or is not known to, so no `Bash` rule can bind one. */
  runsReadingCommandsUnasked?: boolean;
  /** It hands its whole environment to its commands, so their shell has to drop the keys. */
  passesKeysOn?: boolean;
  /** The one provider whose models it runs. */
  provider?: string;
  /** It knows `opus`, `sonnet` and `haiku`. */
  hasSizes?: boolean;
  /** Files in a repository from which it would run code or take addresses. */
  loads?: string[];
  /** A second prompt joins the running turn. */
  takesSecondPrompt?: boolean;
  denialEndsTurn?: boolean;
  /** Its commands outlive a cancel, so it is restarted after one. */
  cancelLeavesShells?: boolean;
  /** What a prompt's token counts cover, if not that prompt. */
  usageCovers?: 'last request' | 'process';
  reportsCost?: boolean;
  /** How it words a model's error in a turn that it then ends as usual. */
  errorText?: RegExp;
  /** Or how it marks one, in the JSON of an update's `_meta`. */
  errorMark?: RegExp;
  /** Its own remarks, which it sends as if they were the model's. */
  asides?: RegExp;
  /** It connects to MCP servers only when it is first prompted. */
  connectsLate?: boolean;
  /** It takes its folder from the session alone, so it can start while the worktree is being made. */
  startsAnywhere?: boolean;
}

export const VENDORS: Record<string, Vendor> = {
  claude: {
    program: 'claude',
    adapter: { program: 'claude-agent-acp', spec: '@agentclientprotocol/claude-agent-acp@0.117.1' },
    install: 'npm install -g @anthropic-ai/claude-code',
    login: 'run `claude` and sign in',
    keys: /^(ANTHROPIC|CLAUDE_CODE)_/,
    variables: /^(CLAUDE_|DISABLE_|MCP_|MAX_(THINKING|MCP_OUTPUT)_TOKENS$|BASH_(DEFAULT|MAX)_|API_TIMEOUT_MS$)/,
    cloudLogins: [
      { ...AWS_LOGIN, enabledBy: ['CLAUDE_CODE_USE_BEDROCK'] },
      { ...GOOGLE_CLOUD_LOGIN, enabledBy: ['CLAUDE_CODE_USE_VERTEX'] },
      { ...AZURE_LOGIN, enabledBy: ['CLAUDE_CODE_USE_FOUNDRY'] },
    ],
    homeDirectories: ['.claude'],
    homePaths: ['.claude.json', 'Library/Keychains'],
    pathVariables: ['CLAUDE_CONFIG_DIR'],
    asksBeforeReading: true,
    provider: 'anthropic',
    hasSizes: true,
    startsAnywhere: true,
    reportsCost: true,
    mode: 'default',
    file: {
      name: 'claude.sh',
      text: 'unset ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN $ROPETEAM_KEYS\n',
    },
    env: { CLAUDE_ENV_FILE: '{file}' },
    meta: {
      claudeCode: {
        options: {
          allowedTools: [`mcp__${TEAM_SERVER}`],
          disallowedTools: `Agent SendMessage ListAgents Workflow TaskCreate TaskUpdate TaskList TaskGet TodoWrite
            AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree CronCreate ScheduleWakeup
            mcp__ropeteam`.split(/\s+/),
          // ropeteam applies the folder's settings and runs all hooks, so every call has to come to it.
          settingSources: ['user'],
          settings: {
            disableAllHooks: true,
            permissions: { ask: ['Bash', 'Read', 'Grep', 'Glob', 'Edit', 'Write', 'NotebookEdit', 'WebFetch'] },
          },
        },
      },
    },
  },
  codex: {
    program: 'codex',
    adapter: { program: 'codex-acp', spec: '@agentclientprotocol/codex-acp@2.14.1' },
    install: 'npm install -g @openai/codex',
    login: 'run `codex login`',
    keys: /^(OPENAI|CODEX)_/,
    homeDirectories: ['.codex'],
    pathVariables: ['CODEX_HOME'],
    runsReadingCommandsUnasked: true,
    provider: 'openai',
    mode: 'read-only',
    startsAnywhere: true,
    env: {
      NO_BROWSER: '1',
      CODEX_CONFIG: {
        features: { code_mode: { direct_only_tool_namespaces: [`mcp__${TEAM_SERVER}`] } },
        agents: { enabled: false },
        // It would start the user's guest server without the variable by which that knows a member.
        mcp_servers: { ropeteam: { command: 'ropeteam', enabled: false } },
        shell_environment_policy: { set: { OPENAI_API_KEY: '', CODEX_API_KEY: '' } },
      },
    },
    loads: ['.codex/config.toml', '.codex/hooks.json'],
    denialEndsTurn: true,
    cancelLeavesShells: true,
    errorMark: /"threadStatus":\{"type":"systemError"/,
  },
  gemini: {
    program: 'gemini',
    args: ['--acp', '--admin-policy', '{file}'],
    file: {
      name: 'gemini.toml',
      text: '[[rule]]\ntoolName = ["invoke_agent", "enter_plan_mode", "write_todos"]\ndecision = "deny"\npriority = 900\n',
    },
    install: 'npm install -g @google/gemini-cli',
    login: 'run `gemini` and sign in',
    keys: /^(GEMINI|GOOGLE)_/,
    cloudLogins: [
      {
        ...GOOGLE_CLOUD_LOGIN,
        enabledBy: ['GOOGLE_GENAI_USE_VERTEXAI', 'GOOGLE_CLOUD_PROJECT', 'GOOGLE_APPLICATION_CREDENTIALS'],
      },
    ],
    homeDirectories: ['.gemini'],
    pathVariables: ['GEMINI_CLI_HOME', 'GEMINI_CLI_SYSTEM_SETTINGS_PATH'],
    runsReadingCommandsUnasked: true,
    passesKeysOn: true,
    provider: 'google',
    startsAnywhere: true,
    mode: 'default',
    // It drops MCP servers in a folder that it does not trust. `loads` keeps that decision the user's.
    env: { GEMINI_CLI_TRUST_WORKSPACE: 'true', GEMINI_CLI_NO_RELAUNCH: 'true' },
    loads: ['.gemini/settings.json', '.gemini/policies', '.gemini/.env', '.env'],
  },
  opencode: {
    program: 'opencode',
    args: ['acp'],
    install: 'npm install -g opencode-ai',
    login: 'run `opencode auth login`',
    keys: /^(OPENCODE|ANTHROPIC|OPENAI|GEMINI|GOOGLE_GENERATIVE_AI|OPENROUTER|GROQ|XAI|MISTRAL|DEEPSEEK)_/,
    variables: /^OLLAMA_/,
    homeDirectories: ['.config/opencode', '.local/share/opencode', '.local/state/opencode', '.cache/opencode'],
    homePaths: ['.opencode'],
    pathVariables: ['OPENCODE_CONFIG', 'OPENCODE_CONFIG_DIR'],
    asksBeforeReading: true,
    passesKeysOn: true,
    mode: 'build',
    env: {
      OPENCODE_CONFIG_CONTENT: {
        agent: {
          build: {
            permission: {
              read: 'ask',
              grep: 'ask',
              edit: 'ask',
              bash: 'ask',
              webfetch: 'ask',
              task: 'deny',
              todowrite: 'deny',
            },
          },
        },
      },
    },
    loads: ['opencode.json', 'opencode.jsonc', '.opencode'],
    takesSecondPrompt: true,
    denialEndsTurn: true,
    usageCovers: 'last request',
    reportsCost: true,
  },
  copilot: {
    program: 'copilot',
    args: [
      '--acp',
      '--allow-tool',
      TEAM_SERVER,
      '--disable-mcp-server',
      'ropeteam',
      '--excluded-tools',
      'task',
      'read_agent',
      'write_agent',
      'list_agents',
    ],
    install: 'npm install -g @github/copilot',
    login: 'run `copilot login`',
    keys: /^(COPILOT_|(GH|GITHUB)_TOKEN$)/,
    variables: /^GH_HOST$/,
    homeDirectories: ['.copilot', '.cache/copilot'],
    homePaths: ['.config/github-copilot', '.config/gh', 'Library/Keychains'],
    pathVariables: ['COPILOT_HOME', 'GH_CONFIG_DIR'],
    loads: ['.github/hooks'],
    denialEndsTurn: true,
    usageCovers: 'process',
    errorText: /^Error: /,
    asides: /^Info: Disabled tools/,
    connectsLate: true,
    startsAnywhere: true,
  },
  cursor: {
    program: 'cursor-agent',
    args: ['acp'],
    install: 'see cursor.com/cli',
    login: 'run `cursor-agent login`',
    keys: /^CURSOR_/,
    homeDirectories: ['.cursor'],
    homePaths: ['.config/cursor', 'Library/Keychains'],
    pathVariables: ['CURSOR_CONFIG_DIR'],
    runsReadingCommandsUnasked: true,
    loads: ['.cursor/cli.json', '.cursor/hooks.json', '.cursor/mcp.json'],
  },
};

/** An agent that the user has added differs in nothing. */
export const vendorOf = (agent: string): Vendor => (Object.hasOwn(VENDORS, agent) && VENDORS[agent]) || {};
