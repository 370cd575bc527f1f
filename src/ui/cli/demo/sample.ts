/** The demo's project, and the files that its scripted team writes. */

const test = (name: string, imports: string, body: string) => `import assert from 'node:assert/strict';
import { test } from 'node:test';
${imports}

test('${name}', () => {
  ${body}
});
`;

export const formats = (
  ...names: string[]
) => `${names.map((name) => `import { ${name} } from './${name}.js';`).join('\n')}

export const formats = { ${names.join(', ')} };
`;

export const csv = (cell: string) => `const cell = ${cell};

export const csv = (notes) => ['title,done', ...notes.map((note) => \`\${cell(note.title)},\${note.done}\`)].join('\\n');
`;

export const SAMPLE = {
  'package.json': '{ "name": "notes", "type": "module" }\n',
  'README.md': '# notes\n\nA to-do list.\n',
  'src/text.js':
    "export const text = (notes) => notes.map((note) => (note.done ? '[x] ' : '[ ] ') + note.title).join('\\n');\n",
  'src/formats.js': formats('text'),
  'test/text.test.js': test(
    'text',
    "import { formats } from '../src/formats.js';",
    "assert.equal(formats.text([{ title: 'Rope', done: true }]), '[x] Rope');",
  ),
};

export const WRITTEN = {
  'src/json.js': 'export const json = (notes) => JSON.stringify(notes, null, 2);\n',
  'test/json.test.js': test(
    'json',
    "import { formats } from '../src/formats.js';",
    "assert.deepEqual(JSON.parse(formats.json([{ title: 'Rope' }])), [{ title: 'Rope' }]);",
  ),
  'test/csv.test.js': test(
    'csv quotes commas',
    "import { formats } from '../src/formats.js';",
    `assert.equal(formats.csv([{ title: 'Rope, 60 m', done: false }]), 'title,done\\n"Rope, 60 m",false');`,
  ),
  'src/export.js': `import { formats } from './formats.js';

export function exportNotes(notes, format) {
  if (!Object.hasOwn(formats, format)) throw new Error(\`Choose one of \${Object.keys(formats).join(', ')}\`);
  return formats[format](notes);
}
`,
  'test/export.test.js': test(
    'export',
    "import { exportNotes } from '../src/export.js';",
    "assert.equal(exportNotes([], 'csv') + exportNotes([], 'json'), 'title,done[]');",
  ),
  'README.md': '# notes\n\nA to-do list. `exportNotes(notes, format)` gives text, csv or json.\n',
};
