import { type KeyId, matchesKey, type ScrollView } from '@earendil-works/pi-tui';
import { LEAD } from '../../team/teams.ts';
import type { App } from './app.ts';
import type { Prompt } from './prompt.ts';
import type { Choice, Question } from './question.ts';
import { isCommand } from './slash.ts';
import { cycleMode, interrupt, offerToStop, quit } from './steering.ts';

/** What each key does. The first table that has a key takes it, and the editor gets the rest. */

type Keys = Partial<Record<KeyId, () => unknown>>;

function pageKeys({ screen, queue }: App, page: ScrollView): Keys {
  const close = () => {
    screen.closePage();
    queue.arm();
  };
  return {
    up: () => page.scrollBy(-1),
    down: () => page.scrollBy(1),
    space: () => page.scrollBy(page.viewportHeight - 1),
    home: () => page.scrollToStart(),
    end: () => page.scrollToEnd(),
    escape: close,
    enter: close,
    q: close,
    'ctrl+c': close,
    'ctrl+o': close,
  };
}

function questionKeys(app: App, { choices, dismiss }: Question): Keys {
  const { queue } = app;
  const pick = (choice?: Choice) => {
    if (!choice || !queue.isArmed) return;
    if (choice.asks) queue.writing = choice;
    else app.perform(() => queue.choose(choice));
  };
  const move = (by: number) => () => {
    queue.pointer = (queue.pointer + by + choices.length) % choices.length;
  };
  return {
    ...Object.fromEntries(choices.map((choice, index) => [index + 1, () => pick(choice)])),
    up: move(-1),
    down: move(1),
    left: () => queue.turn(-1),
    right: () => queue.turn(1),
    enter: () => pick(choices[queue.pointer]),
    escape: dismiss,
  };
}

/** Above the first member is the editor. */
function select(app: App, by: 1 | -1): void {
  const names = app.members.map((member) => member.name);
  const at = app.selected
    ? Math.min(names.indexOf(app.selected) + by, names.length - 1)
    : by > 0
      ? 0
      : names.length - 1;
  app.selected = names[at];
}

function panelKeys(app: App, name: string): Keys {
  const leave = () => {
    app.selected = undefined;
    app.queue.arm();
  };
  return {
    up: () => select(app, -1),
    down: () => select(app, 1),
    enter() {
      leave();
      app.perform(() => app.show(name));
    },
    x() {
      leave();
      offerToStop(app, name);
    },
    escape: () => (app.isBusy(name) ? app.perform(() => interrupt(app, name)) : leave()),
    left: leave,
  };
}

function backToLead(app: App): void {
  if (app.viewed !== LEAD && !app.setup.member) app.perform(() => app.show(LEAD));
}

const emptyEditorKeys = (app: App): Keys => ({
  down: () => select(app, 1),
  left: () => backToLead(app),
  'ctrl+d': () => app.perform(() => quit(app)),
});

function commonKeys(app: App): Keys {
  const { screen, queue, viewed } = app;
  const question = queue.current;
  return {
    'shift+up': () => select(app, -1),
    'shift+down': () => select(app, 1),
    'shift+tab': () => app.perform(() => cycleMode(app)),
    'ctrl+t'() {
      app.showsTasks = !app.showsTasks;
    },
    'ctrl+o': () =>
      question
        ? screen.open({ title: question.title, draw: question.body })
        : app.session?.conversation.toggleExpanded(),
    'ctrl+c'() {
      if (!screen.prompt.isEmpty) screen.prompt.setText('');
      // A second one takes the safe way out, which is the first choice.
      else if (question?.id === 'quit') app.perform(() => question.choices[0]?.choose(''));
      else app.perform(() => quit(app));
    },
    escape() {
      if (queue.writing) queue.writing = undefined;
      else if (app.isBusy(viewed)) app.perform(() => interrupt(app, viewed));
      else backToLead(app);
    },
  };
}

function completionKeys(prompt: Prompt): Keys {
  const close = () => prompt.handleInput('\x1b');
  const send = () => {
    close();
    prompt.handleInput('\r');
  };
  const words = prompt.getText().trim().split(/\s+/);
  if (!words[0]?.startsWith('/')) return { escape: close };
  // The list may lag behind keys that come in a burst. A whole command's name means that command.
  if (isCommand(words[0]) && !words.at(-1)?.startsWith('@')) return { escape: close, enter: send };
  // The editor's own Enter would also run the selected command, which may be a fuzzy match. Tab only completes it.
  return { escape: close, enter: () => prompt.handleInput('\t') };
}

function tablesOf(app: App): Keys[] {
  const { screen, queue, selected } = app;
  if (screen.page) return [pageKeys(app, screen.page)];
  if (screen.prompt.isShowingAutocomplete()) return [completionKeys(screen.prompt), commonKeys(app)];
  if (selected) return [panelKeys(app, selected), commonKeys(app)];
  return [
    ...(app.isChoosing && queue.current ? [questionKeys(app, queue.current)] : []),
    ...(screen.prompt.isEmpty && !queue.writing ? [emptyEditorKeys(app)] : []),
    commonKeys(app),
  ];
}

export function handleKey(app: App, data: string): void {
  const bindings = tablesOf(app).flatMap((table) => Object.entries(table));
  // Object.entries forgets the type of the keys.
  const action = bindings.find(([key]) => matchesKey(data, key as KeyId))?.[1];
  if (action) return void action();
  if (app.screen.page) return;
  const wasEmpty = app.screen.prompt.isEmpty;
  app.selected = undefined;
  app.screen.prompt.handleInput(data);
  // A second Enter after a message must not answer the question that was waiting behind it.
  if (!wasEmpty && app.screen.prompt.isEmpty) app.queue.arm();
}
