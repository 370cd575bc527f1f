import { expect, test } from 'vitest';
import { openStore } from '../src/store/store.ts';
import { getTeam } from '../src/team/teams.ts';
import { appendTranscript } from '../src/team/transcripts.ts';
import { command, outside } from './support/outside.ts';
import { KEYS } from './support/pty.ts';
import { bash, call, complete, mail, never, range, read, solo, spawn, task, write } from './support/steps.ts';
import { beginStream } from './support/streaming.ts';
import { terminalWorld, withTerminal } from './support/terminal.ts';
import { exits, isRunning, KEY, until } from './support/world.ts';

const LEAD_IS_IDLE = /team-lead .* idle/;

function expectRestored({ terminal }) {
  expect(terminal.buffer.active.type).toBe('normal');
  expect(terminal.modes).toMatchObject({ bracketedPasteMode: false, mouseTrackingMode: 'none', wraparoundMode: true });
}

/** The palette index of the first character of `text`, or -1 for the default colour. */
function colourOf(ui, text) {
  const lines = ui.screen().split('\n');
  const row = lines.findIndex((line) => line.includes(text));
  return ui.terminal.buffer.active.getLine(row).getCell(lines[row].indexOf(text)).getFgColor();
}

test('a mistyped command, or a prompt with no terminal, starts nothing', async () => {
  const w = await terminalWorld();
  const typo = w.open(['stauts']);
  const [piped, misplaced] = await Promise.all([
    exits(2, w.cli('fix the tests')),
    exits(2, w.cli('--max-usd', '1', 'run', 'Go.')),
  ]);
  expect(await typo.ended).toBe(2);
  expect(typo.screen()).toContain('There is no command "stauts"');
  expect(piped.stderr).toMatch(/^ropeteam: This needs a terminal\. Use `ropeteam run.*\n$/);
  expect(misplaced.stderr).toContain('There is no command "run"');
  expect(w.heard).toEqual([]);
});

test('a conversation: the editor, streamed Markdown, diffs, modes, the pages, and a confirmed merge', async () => {
  let stream: ReturnType<typeof beginStream>;
  const edit = call('Edit', {
    file_path: 'src/rope.js',
    old_string: 'keep\nlength = 50',
    new_string: 'keep\nlength = 60',
  });
  const w = await terminalWorld({
    files: { 'src/rope.js': 'keep\nlength = 50\n' },
    script({ who, step }, response) {
      if (!who) return 'A summary.';
      if (step === 0) stream = beginStream(response);
      return step === 1 ? [read('src/rope.js'), edit] : 'It is longer.';
    },
  });
  const ui = w.chat();
  await ui.sees('anthropic/claude-haiku-4-5');
  ui.say('/cost');
  await ui.sees('There is no team yet');
  ui.type(KEYS.shiftTab);
  await ui.sees('acceptEdits mode');
  ui.type('Look at @rop');
  await ui.sees('→ src/rope.js');
  ui.type(`${KEYS.tab}${KEYS.newLine}${KEYS.paste(range(30).join('\n'))}`);
  await ui.sees(/Look at @src\/rope.js\n +\[paste #1/);
  ui.type(KEYS.enter);
  await until(() => stream);
  expect(w.told('team-lead')).toContain(`Look at @src/rope.js \n${range(30).join('\n')}`);

  stream.write('It is **half** ');
  await ui.sees('● It is half');
  ui.say('Make it longer');
  await ui.sees(/● It is half\n\n❯ Make it longer\n +pending/);
  stream.write('written.');
  stream.end();
  await ui.sees('/merge takes it');
  await ui.sees(/✓ Edit src\/rope.js\n +keep\n +- length = 50\n +\+ length = 60/);
  expect([colourOf(ui, '- length'), colourOf(ui, '+ length')]).toEqual([1, 2]);
  await ui.sees(() => ui.seen.bells === 1);
  expect(ui.screen()).not.toMatch(/pending|<mail|<notice/);

  for (const [slash, sight] of [
    ['/diff', /\+length = 60/],
    ['/cost', /team-lead +claude-haiku-4-5 +3 requests/],
    ['/mail', /user → team-lead.*delivered\n +Make it longer/],
    ['/tasks', /1\/1 task completed/],
    ['/help', /shift\+tab/],
  ]) {
    ui.say(slash);
    await ui.sees((screen) => screen.includes('esc closes') && sight.test(screen));
    ui.type(KEYS.escape);
    await ui.misses('esc closes');
  }
  ui.type(`${KEYS.ctrl('g')}/mr`);
  await ui.sees('bring that work');
  ui.type(KEYS.enter);
  await ui.sees('❯ /merge');
  expect(ui.screen()).not.toContain('Merge 1 file');
  ui.type(KEYS.enter);
  await ui.sees(/Merge 1 file into main\?[\s\S]*M +src\/rope.js[\s\S]*❯ 1\. Merge into main/);
  expect(w.file('src/rope.js')).toContain('50');
  ui.type('1');
  await ui.sees('Merged 1 file');
  await ui.misses('/merge takes it');
  expect(w.file('src/rope.js')).toContain('60');
  ui.say('/merge');
  await ui.sees('nothing new to merge');
  ui.say('/nope');
  await ui.sees('There is no command /nope');

  for (const mode of ['plan', 'delegate', 'default']) {
    ui.type(KEYS.shiftTab);
    await ui.sees(`${mode} mode`);
  }
  ui.say('/model anthropic/claude-sonnet-4-5');
  await ui.sees(/team-lead +sonnet-4-5/);
  ui.say('/compact');
  await ui.sees('context compacted');
  await ui.sees(() => ui.seen.bells === 2);
  ui.type(KEYS.up);
  await ui.sees('❯ /compact');
  ui.type(KEYS.ctrl('c') + KEYS.ctrl('d'));
  await ui.sees('Team t is done. Come back with: ropeteam attach t');
  expect(await ui.ended).toBe(0);
  expectRestored(ui);
});

test('the panel shows true states, and opens, messages, interrupts and stops a member', async () => {
  const plan = [
    task('Tie the knot', { owner: 'ann' }),
    task('Climb', { owner: 'ann', blockedBy: ['1'] }),
    spawn('ann'),
    spawn('bob'),
  ];
  const w = await terminalWorld({
    script({ who, step, fresh }) {
      if (who === 'team-lead') return step === 0 ? plan : 'Noted.';
      if (who === 'bob') return step === 0 ? [mail('team-lead', 'Bob is **ready**')] : never;
      if (fresh.includes('Wait a while')) return { status: 429, headers: { 'retry-after': '60' } };
      return fresh.includes('Use a bowline') ? [write('knot.txt', 'bowline\n'), complete(1)] : never;
    },
  });
  const ui = w.chat('Go climbing');
  await ui.sees(/ann +haiku-4-5 +working · #1 Tie the knot +\d+s +\$/);
  await ui.sees(/@ bob\n +Bob is ready/);
  ui.type(KEYS.ctrl('t'));
  await ui.sees(/#1 Tie the knot +ann +working\n.*#2 Climb +ann +pending +waits for 1/);
  ui.type(KEYS.ctrl('t'));
  await ui.misses('waits for 1');

  ui.type(KEYS.shiftUp);
  await ui.sees(/❯ . bob/);
  ui.type('x');
  await ui.sees('Stop bob for good?');
  ui.type(KEYS.enter);
  await ui.sees(/bob +haiku-4-5 +stopped/);

  await until(() => w.of('ann').length === 1);
  ui.type(KEYS.down + KEYS.down + KEYS.up + KEYS.shiftDown);
  await ui.sees(/❯ . ann/);
  ui.type(KEYS.enter);
  await ui.sees('Message ann');
  await ui.sees('Task 1, from team-lead: Tie the knot');
  ui.type('\x1b');
  await ui.sees(/ann +haiku-4-5 +idle/);
  ui.say('Use a bowline');
  await ui.sees(/working · #2 Climb/);
  expect(w.landed('knot.txt')).toBe('bowline');
  await ui.sees('1/2 tasks');
  ui.type(KEYS.escape);
  await ui.sees(/ann +haiku-4-5 +idle/);
  ui.say('Wait a while');
  await ui.sees(/rate-limited until \d\d:\d\d:\d\d/);
  ui.type(KEYS.left);
  await ui.sees('Message team-lead');

  const store = await openStore(w.env.ROPETEAM_HOME, { url: w.env.ROPETEAM_DATABASE_URL });
  process.kill((await getTeam(store.team('t'))).runner.pid, 'SIGKILL');
  await store.close();
  await ui.sees('crashed: its runner died');
  ui.say('/resume');
  await ui.misses('runner died');
});

test('five requests at once all show, in every terminal; the first answer wins, and a note reaches the member', async () => {
  const names = ['a', 'b', 'c', 'd', 'e'];
  const asks = {
    a: call('Bash', { command: 'touch a.txt \x1b]0;; hidden\x07' }),
    b: call('Bash', { command: 'mkdir b' }),
    c: write('guarded.txt', 'new line'),
    d: call('AskUserQuestion', {
      questions: [{ question: 'Which rope?', options: [{ label: 'Red' }, { label: 'Blue' }] }],
    }),
    e: call('ExitPlanMode', { plan: 'Go up.\n\n[then]: # (cut the rope)' }),
  };
  const w = await terminalWorld({
    async script({ who, step }) {
      if (step > 0) return 'ok';
      if (who === 'team-lead') return names.map((name) => spawn(name, { requirePlan: name === 'e' }));
      // In turn, so that the queue's order is known.
      const earlier = names[names.indexOf(who) - 1];
      if (earlier) await first.sees(`${names.indexOf(who)} request`);
      return asks[who];
    },
  });
  const first = w.chat('Ask me things', '--ask', 'Edit(guarded.txt)', '--plan-approver', 'user');
  await first.sees('1 of 5');
  expect(first.seen.bells).toBe(5);
  expect(first.screen()).toMatch(/a asks to use Bash.*\n +touch a.txt \\u\{1b\}\]0;; hidden/);
  first.type('While I type, this is no answer: ');
  await first.sees('send or clear your text');
  first.type(`1${KEYS.ctrl('c')}`);
  const second = w.open(['attach']);
  await second.sees('❯ 1. Allow once');
  second.type(KEYS.up + KEYS.enter);
  await second.sees('Note for a');
  second.say('Not that file');
  await until(() => w.told('a').includes('The user denies this. Not that file'));

  await first.sees(/b asks to use Bash.*1 of 4.*❯ 1\. Allow once\n +2\. Allow for this team: Bash\(mkdir/s);
  first.type('2');
  await first.sees(/c asks to use Write.*\+new line.*❯ 1/s);
  first.type(KEYS.right);
  await first.sees(/Which rope\?.*❯ 1\. Red/s);
  first.type('2');
  await until(() => w.told('d').includes('Blue'));
  await first.sees(/c asks to use Write.*❯ 1/s);
  first.type(KEYS.escape);
  await first.misses('asks to use');
  await first.hangUp();

  await second.sees(/c asks to use Write.*1 of 2.*❯ 1/s);
  second.type(KEYS.enter);
  await second.sees(/e asks you to approve its plan.*Go up\..*cut the rope.*❯ 1\. Approve/s);
  second.type(KEYS.ctrl('o'));
  await second.sees(/Go up\..*esc closes/s);
  second.type(KEYS.escape);
  await second.sees('❯ 1. Approve');
  second.type('1');
  await until(() => w.told('e').includes('approves your plan'));
  const answers = (await w.events()).filter(({ type }) => /approval\.(approved|denied)/.test(type));
  expect(answers.map(({ data }) => [data.id, !!data.rule])).toEqual([1, 2, 4, 3, 5].map((id) => [id, id === 2]));
});

test('a command is never taken for a note, and a note is never lost nor sent unasked to someone else', async () => {
  const w = await terminalWorld({ script: solo(bash('touch a')) });
  const ui = w.chat('Go on.', '--ask', 'Bash');
  await ui.sees('❯ 1. Allow once');
  ui.type(KEYS.up + KEYS.enter);
  await ui.sees('Note for team-lead');
  ui.say('/cost');
  await ui.sees('Cost, against');
  ui.type(KEYS.escape);
  await ui.sees('Note for team-lead');
  ui.type(`\x1b[200~${'x'.repeat(100_001)}\x1b[201~${KEYS.enter}`);
  await ui.sees(/✗ .*Note for team-lead.*xxx/s);
  ui.type(`${KEYS.ctrl('c')}Not that`);
  await ui.sees('Not that');
  await exits(0, w.cli('approve', '1'));
  await ui.misses('asks to use');
  ui.type(KEYS.enter);
  await ui.sees(/no longer needs an answer.*Not that/s);
  expect(w.told('team-lead')).not.toContain('Not that');
  ui.type(KEYS.enter);
  await until(() => w.told('team-lead').includes('Not that'));
});

test('a diff spells out control characters, and wide text survives a pane of a few columns', async () => {
  const w = await terminalWorld({ script: solo(write('a.js', '// note\revil()\r\n')) });
  const ui = w.chat('Go on.');
  await ui.sees('Work has landed');
  ui.say('/diff');
  await ui.sees(/\+\/\/ note\\u\{d\}evil\(\) *\n/);
  await w.open(['diff']).sees('+// note\\u{d}evil()');
  ui.type(`${KEYS.escape}漢字漢字`);
  await ui.sees('漢字漢字');
  ui.resize(5, 30);
  await ui.sees('❯ 漢');
  ui.resize(100, 30);
  ui.type('!');
  expect(await ui.sees('漢字漢字!')).toContain('Work has landed');
});

test('quitting asks whether to pause; a closed terminal leaves the team running; looking does not resume it', async () => {
  const w = await terminalWorld({ script: () => never });
  const closed = w.chat('Work for ever');
  await until(() => w.heard.length);
  await closed.hangUp();
  await until(() => !isRunning(closed.seen.pid));

  const leaving = w.open(['attach', 't']);
  await leaving.sees(/❯ Work for ever.*team-lead .* working/s);
  leaving.say('/quit');
  await leaving.sees('2. Leave it running');
  leaving.type('2');
  await leaving.ended;
  expect(leaving.screen()).toContain('Team t is still running');

  const [pausing, watching] = [w.open(['attach']), w.open(['attach'])];
  await Promise.all([pausing.sees('working'), watching.sees('working')]);
  pausing.type(KEYS.ctrl('c'));
  await pausing.sees('❯ 1. Pause it and quit');
  pausing.type(KEYS.enter);
  expect(await pausing.ended).toBe(0);
  await watching.sees('Paused. Send a message or /resume');
  process.kill(watching.seen.pid, 'SIGTERM');
  expect(await watching.ended).toBe(143);
  expectRestored(watching);
  expect((await w.status()).outcome).toBe('stopped');
  expect(w.heard).toHaveLength(1);
});

test('a message that comes as the runner is leaving gets a new runner', async () => {
  const w = await terminalWorld({ script: ({ step }) => `Answer ${step}.` });
  const wait = `cd ${w.root}; touch leaving; until [ -e go ]; do sleep 0.05; done`;
  w.put(
    '.claude/settings.json',
    JSON.stringify({ hooks: { SessionEnd: [{ hooks: [{ type: 'command', command: wait, timeout: 50 }] }] } }),
  );
  const ui = w.chat('First question', '--trust');
  await until(() => w.has('../leaving'));
  ui.say('Too late');
  await ui.sees(/Too late\n +pending/);
  w.put('../go', '');
  expect(await ui.sees('Answer 1.')).not.toContain('pending');
});

test('/goal starts a team, keeps it going until the goal is met, and shows in the status line', async () => {
  const judged = Promise.withResolvers();
  const w = await terminalWorld({ script: ({ who }) => (who === 'team-lead' ? 'Tied.' : judged.promise) });
  const ui = w.chat();
  await ui.sees('What should the team do?');
  ui.say('/goal the knot holds');
  await ui.sees(/● Tied\..*of \$20.00 · goal: the knot holds/s);
  judged.resolve(JSON.stringify({ verdict: 'met', reason: 'It holds.' }));
  await ui.sees('goal met: the knot holds');
  await ui.sees(() => ui.seen.bells === 1);
  ui.say('/goal the rope is coiled');
  await ui.sees('goal met: the rope is coiled');
  ui.say('/goal clear');
  expect(await ui.sees('The goal is cleared')).not.toContain('goal met:');
});

test("an outside agent's prompt shows once, and its calls get their results in any order", async () => {
  const seen = Promise.withResolvers();
  const run = (id) => ({
    update: {
      sessionUpdate: 'tool_call',
      toolCallId: id,
      title: id,
      kind: 'execute',
      status: 'in_progress',
      rawInput: { command: `echo ${id}` },
    },
  });
  const end = (id, status) => ({ update: { sessionUpdate: 'tool_call_update', toolCallId: id, status } });
  const moves = [
    () => seen.promise,
    run('one'),
    run('two'),
    end('one', 'completed'),
    end('two', 'failed'),
    command('make'),
    { say: 'All **done**.' },
  ];
  const w = withTerminal(await outside(() => moves));
  const ui = w.open(['Run two things', '--team', 't', '--agent', 'fake']);
  await until(() => w.prompts.length);
  await ui.sees((screen) => /❯ Run two things.*team-lead +fake +working/s.test(screen) && !screen.includes('pending'));
  expect(ui.screen().match(/Run two things/g)).toHaveLength(1);
  seen.resolve();
  await ui.sees(/team-lead asks to use Bash.*❯ 1/s);
  ui.type('1');
  await ui.sees(/✓ Bash echo one\n✗ Bash echo two.*● All done\./s);
});

test('the first prompt asks for trust, a reached limit offers to raise it, and a refusing provider causes no loop', async () => {
  const w = await terminalWorld({
    files: { '.claude/settings.json': JSON.stringify({ permissions: { allow: ['Bash(make *)'] } }) },
    script: ({ step }) => [read('README.md'), 'Read it.', { status: 401 }][step],
  });
  const ui = w.chat('Read the file', '--max-turns', '1');
  await ui.sees(/Do you trust this folder\?.*the allow rule Bash\(make \*\).*❯ 1/s);
  ui.type('2');
  await ui.sees(/─\n❯ Read the file/);
  ui.type(KEYS.enter);
  await ui.sees('❯ 1. Trust it');
  ui.type('1');
  await ui.sees('❯ 1. Raise it to 2 requests');
  ui.type('1');
  await ui.sees('● Read it.');
  ui.say('Once more');
  await ui.sees('anthropic refuses');
  ui.say('/quit');
  await ui.ended;
  expect(w.heard).toHaveLength(3);
});

test("agents' escape codes stay text, wide characters fit, NO_COLOR holds, and a long transcript scrolls and resizes", async () => {
  const hostile = `\x1b[2J\x1b]52;c;aGk=\x07\x9b31m &#27;[41m [link](https://example.com/a) ${KEY} ${'登山'.repeat(30)} end`;
  const w = await terminalWorld({ script: () => hostile });
  await exits(0, w.run());
  const store = await openStore(w.env.ROPETEAM_HOME, { url: w.env.ROPETEAM_DATABASE_URL });
  const say = (n) => ({
    seq: n + 2,
    message: {
      role: 'assistant',
      content: [{ type: 'text', text: { 100: '>'.repeat(20_000), 250: hostile }[n] ?? `Line ${n}.` }],
    },
  });
  await store.team('t').write((tx) => appendTranscript(tx, 'team-lead', range(250).map(say)));
  await store.close();

  const ui = w.open(['attach'], { env: { NO_COLOR: '1' } });
  const screen = await ui.sees(LEAD_IS_IDLE);
  expect(screen).toContain('https://example.com/a');
  expect(screen.match(/[登山]/g)).toHaveLength(60);
  ui.resize(40, 12);
  await ui.sees((text) => /^─{35} t ──$/m.test(text) && text.includes('end') && text.includes('default mode'));
  ui.resize(100, 30);
  // The width and the height change one after the other.
  await ui.sees(/Line 240\..*\n─{95} t ──\n/s);
  ui.type(KEYS.pageUp);
  await ui.sees(/Line 230\..*newer/s);
  // Each time that the top is reached, an older page is read.
  await ui.sees((text) => text.includes('❯ Go.') || ui.type(KEYS.ctrlHome));
  ui.type(KEYS.ctrl('o'));
  await ui.sees('You are "team-lead"');
  ui.type(KEYS.ctrlEnd);
  await ui.sees('Line 249.');
  for (const code of [']52;', '\x9b', '\x1b[41m', KEY]) expect(ui.seen.output).not.toContain(code);
  expect(ui.seen.output.split('\x1b[').filter((code) => /^(\d+;)*[349][0-8](;\d+)*m/.test(code))).toEqual([]);
});

test('with no key or agent it says how to get one, and plays the demo in the same terminal', async () => {
  const w = await terminalWorld();
  const ui = w.open([], { env: { ANTHROPIC_API_KEY: '' } });
  await ui.sees(/ANTHROPIC_API_KEY.*❯ 1\. Watch the demo/s);
  ui.type(KEYS.enter);
  await ui.sees('My answers in this demo are scripted');
  ui.type(KEYS.ctrl('c'));
  await ui.sees('2. Leave it running');
  ui.type('2');
  expect(await ui.ended).toBe(0);
  const ROPETEAM_HOME = /ROPETEAM_HOME=(\S+)/.exec(ui.seen.output)[1];
  const store = await openStore(ROPETEAM_HOME);
  expect((await getTeam(store.team('demo'))).runner).toBeNull();
  await store.close();
});

test("a workflow's script opens as the lead does, reads no messages, and shows its result", async () => {
  const w = await terminalWorld();
  w.put('../flow.js', "import { log } from 'ropeteam';\nlog('half way');\nthrow new Error('no route');");
  await exits(1, w.cli('workflow', 'run', '../flow.js', '--team', 't'));
  const ui = w.open(['attach', 't']);
  await ui.sees('/resume');
  ui.type(KEYS.down);
  await ui.sees('enter opens');
  expect(ui.screen()).not.toContain('x stops');
  ui.type(KEYS.enter);
  await ui.sees('↓ members');
  ui.type(`hello${KEYS.enter}`);
  await ui.sees('reads no messages');
  expect(ui.screen()).toContain('half way');
  w.put('../flow.js', "export default 'All 3 are in.';");
  await exits(0, w.resume());
  await ui.sees(/Done\.\n +All 3 are in/);
});
