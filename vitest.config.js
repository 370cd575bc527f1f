import { readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';

const markdown = {
  name: 'markdown-as-text',
  load: (id) => (id.endsWith('.md') ? `export default ${JSON.stringify(readFileSync(id, 'utf8'))}` : null),
};

const suite = (name, include, testTimeout, exclude = []) => ({
  extends: true,
  test: { name, include: [include], exclude, testTimeout },
});

/** What is built on top of the core. It is a suite of its own, so that `npm test` stays quick. */
const EXTRAS = [
  'bad-model',
  'mishaps',
  'random-actions',
  'hooks',
  'sandbox',
  'goals',
  'edges',
  'merge-',
  'weakened-check',
  'baseline',
  'publishing',
  'repositories',
  'guests',
  'outside-agents',
  'workflows',
  'crm-example',
  'terminal',
  'panes',
  'first-steps',
  'web',
  'slack',
  'traces',
  'stats',
];
const MORE = `test/{${EXTRAS}}*.test.ts`;

/** The suites that also run on PostgreSQL. */
const CONTRACTS = [
  'random-actions',
  'store',
  'tasks',
  'mail',
  'team',
  'approvals',
  'leases',
  'guests',
  'workflows',
  'limits',
  'landing',
  'recovery',
  'panes',
  'upgrades',
];

export default defineConfig({
  plugins: [markdown],
  test: {
    globalSetup: 'test/support/bundle.ts',
    setupFiles: 'test/support/environment.ts',
    maxWorkers: 3,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 20 } },
    projects: [
      suite('main', 'test/*.test.ts', 60_000, [MORE]),
      suite('more', MORE, 60_000),
      {
        extends: true,
        test: {
          ...suite('postgres', `test/{${CONTRACTS}}.test.ts`, 60_000).test,
          globalSetup: 'test/support/postgres-setup.ts',
        },
      },
      suite('pool', 'test/pool/*.test.ts', 300_000),
      suite('crash', 'test/crash/*.test.ts', 24 * 3_600_000),
      suite('install', 'test/install/*.test.ts', 300_000),
      suite('browser', 'test/browser/*.test.ts', 120_000),
      suite('agents', 'test/agents/*.test.ts', 120_000),
      suite('overhead', 'test/agents/overhead.ts', 600_000),
    ],
  },
});
