/** How each agent's model names the tools that the tests use, and which of its own compete with the team's. */

const call = (name, input) => ({ name, input });
const inCode = (tool, input) => call('functions.exec', `text(await tools.${tool}(${JSON.stringify(input)}))`);

const claudes = {
  read: (file_path) => call('Read', { file_path }),
  edit: (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string }),
  shell: (command) => call('Bash', { command }),
  search: (pattern) => call('Bash', { command: `grep -r ${pattern} .` }),
};

export const DIALECTS = {
  builtin: { ...claudes, prefix: '', model: 'claude-haiku-4-5' },
  claude: {
    ...claudes,
    prefix: 'mcp__team__',
    model: 'claude-sonnet-5-6',
    rivals: /^(Agent|SendMessage|ListAgents|Task\w+)$/,
  },
  codex: {
    prefix: 'mcp__team.',
    model: 'gpt-6.2-sol',
    rivals: /collaboration|spawn_agent/,
    look: (cmd) => inCode('exec_command', { cmd }),
    read: (path) => inCode('exec_command', { cmd: `cat ${path}` }),
    edit: (path, from, to) =>
      inCode('apply_patch', `*** Begin Patch\n*** Update File: ${path}\n@@\n-${from}\n+${to}\n*** End Patch`),
    shell: (cmd) =>
      inCode('exec_command', {
        cmd,
        sandbox_permissions: 'require_escalated',
        justification: 'It writes.',
        yield_time_ms: 30_000,
      }),
  },
  gemini: {
    prefix: 'mcp_team_',
    model: 'gemini-3.1-pro-preview',
    rivals: /invoke_agent/,
    read: (file_path) => call('read_file', { file_path }),
    edit: (file_path, old_string, new_string) =>
      call('replace', { file_path, old_string, new_string, instruction: 'Change it.' }),
    shell: (command) => call('run_shell_command', { command, description: 'Runs it.' }),
  },
  opencode: {
    prefix: 'team_',
    model: 'scripted/other',
    rivals: /^(task|todowrite)$/,
    search: (pattern) => call('grep', { pattern }),
    read: (filePath) => call('read', { filePath }),
    edit: (filePath, oldString, newString) => call('edit', { filePath, oldString, newString }),
    shell: (command) => call('bash', { command, description: 'Runs it.' }),
  },
  copilot: {
    prefix: 'team-',
    model: 'other-model',
    rivals: /^(task|\w+_agents?)$/,
    read: (path) => call('view', { path }),
    edit: (path, old_str, new_str) => call('edit', { path, old_str, new_str }),
    shell: (command) => call('bash', { command, description: 'Runs it.' }),
  },
};
