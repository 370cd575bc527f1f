// Code that tests run in their own process must not find the developer's keys or providers.
for (const name of Object.keys(process.env)) {
  if (/^(ANTHROPIC|OPENAI|GEMINI|GOOGLE|OLLAMA|CLAUDE|CODEX|ROPETEAM|XDG)/.test(name)) delete process.env[name];
}
