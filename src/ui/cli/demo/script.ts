import { setTimeout as sleep } from 'node:timers/promises';
import type { Heard, Script, Step } from '../../../models/scripted.ts';
import { csv, formats, WRITTEN } from './sample.ts';

const call = (name: string, input: object): Step => ({ name, input });
const write = (file_path: string, content: string) => call('Write', { file_path, content });
const written = (path: keyof typeof WRITTEN) => write(path, WRITTEN[path]);
const rewrite = (file_path: string, content: string) => [call('Read', { file_path }), write(file_path, content)];
const complete = (taskId: string, result: string) => call('TaskUpdate', { taskId, status: 'completed', result });
const task = (subject: string, description: string, more: object) =>
  call('TaskCreate', { subject, description, ...more });
const spawn = (name: string) => call('Agent', { name, prompt: 'Do the task that is yours, with tests.' });

export const REQUEST = 'Add CSV and JSON export, with tests';

const SCRIPTED = 'In this demo the model is scripted, so it cannot answer you. The rest is real.';

const PLAN = [
  task('Add the JSON format', 'Write src/json.js, test it, and register it in src/formats.js.', { owner: 'json' }),
  task('Add the CSV format', 'Write src/csv.js, test it, and register it in src/formats.js.', { owner: 'csv' }),
  task('Add exportNotes', 'Export in any registered format, and document it.', { owner: 'api', blockedBy: ['1', '2'] }),
  ...['json', 'csv', 'api'].map(spawn),
];

const REPORT = `Notes can now be exported as CSV or JSON with exportNotes(notes, format).
Each format has a test, and the CSV one covers a title with a comma.
Not tested: titles with line breaks, and very long lists.`;

const QUOTING = `(text) => (/[",\\n]/.test(text) ? \`"\${text.replaceAll('"', '""')}"\` : text)`;

function lead({ step, fresh }: Heard): Step[] {
  if (step === 0)
    return [
      'My answers in this demo are scripted. The worktrees, mail, checks and merges are real.',
      call('Glob', { pattern: '**/*.js' }),
      call('Read', { file_path: 'src/formats.js' }),
    ];
  if (step === 1) return PLAN;
  return [fresh.includes('Completed:') ? REPORT : 'The two formats go in parallel, then the function that uses both.'];
}

function csvWriter({ fresh }: Heard): Step[] {
  if (fresh.includes('<<<<<<<'))
    return [write('src/formats.js', formats('text', 'json', 'csv')), complete('2', 'Added csv.')];
  if (fresh.includes('conflicts with')) return [call('Read', { file_path: 'src/formats.js' })];
  if (fresh.includes('The check'))
    return [...rewrite('src/csv.js', csv(QUOTING)), complete('2', 'Added csv, with quoting.')];
  return [
    write('src/csv.js', csv('String')),
    written('test/csv.test.js'),
    ...rewrite('src/formats.js', formats('text', 'csv')),
    complete('2', 'Added csv.'),
  ];
}

const JSON_WORK = [
  written('src/json.js'),
  written('test/json.test.js'),
  ...rewrite('src/formats.js', formats('text', 'json')),
  call('SendMessage', { to: 'csv', message: 'I am registering json in src/formats.js too. Keep both.' }),
  complete('1', 'Added json.'),
];

const API_WORK = [
  written('src/export.js'),
  written('test/export.test.js'),
  ...rewrite('README.md', WRITTEN['README.md']),
  complete('3', 'Added exportNotes.'),
];

/** What the demo's members answer. Everything that follows from those answers is real. */
export function demoScript(paceMs: number): Script {
  const jsonHasAnswered = Promise.withResolvers<void>();
  const csvHasStarted = Promise.withResolvers<void>();
  return async (heard) => {
    await sleep(paceMs);
    if (/^<mail id="\d+" from="user">[^<]*<\/mail>$/.test(heard.fresh.trim())) return [SCRIPTED];
    if (heard.who === 'team-lead') return lead(heard);
    if (heard.who === 'api') return API_WORK;
    if (heard.who === 'json') {
      await csvHasStarted.promise;
      jsonHasAnswered.resolve();
      return JSON_WORK;
    }
    // The order makes the conflict fall to csv: it has its worktree before json lands, and hands in after.
    if (heard.step === 0) return [call('Read', { file_path: 'src/text.js' })];
    csvHasStarted.resolve();
    await jsonHasAnswered.promise;
    return heard.fresh.includes('Keep both') || heard.fresh.includes('did not land') || heard.fresh.includes('<<<<<<<')
      ? csvWriter(heard)
      : [call('Read', { file_path: 'test/text.test.js' })];
  };
}
