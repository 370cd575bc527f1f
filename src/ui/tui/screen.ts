import {
  type Component,
  type Focusable,
  ProcessTerminal,
  ScrollView,
  setCapabilities,
  TuiAltScreen,
  VStack,
} from '@earendil-works/pi-tui';
import { component, type Draw, hanging, remembered, rule, safe } from './lines.ts';
import type { Page } from './pages.ts';
import { Prompt } from './prompt.ts';
import { Scrollback } from './scrollback.ts';
import { bold, dim, paint } from './theme.ts';

export interface Parts {
  /** Fills the room above the dock, and scrolls. */
  conversation: Draw;
  dock: Draw;
  onKey(data: string): void;
  onNearTop(): void;
}

const above = (top: Component, bottom: Component) =>
  new VStack([
    { component: top, basis: 0, grow: 1, minSize: 1 },
    { component: bottom, basis: 'auto', shrink: 1, minSize: 1 },
  ]);

/** The terminal, from taking it over to giving it back. The library also restores it if the process exits abruptly. */
export class Screen {
  readonly tui: TuiAltScreen;
  readonly prompt: Prompt;
  readonly scrollback: Scrollback;
  /** The scrolling part of the page that is open. */
  page: ScrollView | undefined;
  readonly #home: Component;

  constructor({ conversation, dock, onKey, onNearTop }: Parts) {
    // A link shows its address, so that an agent's text cannot hide where it leads.
    setCapabilities({ images: null, trueColor: false, hyperlinks: false });
    this.tui = new TuiAltScreen(new ProcessTerminal(), false, undefined, {
      wheelScrollLines: 'auto',
      scrollToEndIndicator: () => paint('inverse')(' ↓ newer: ctrl+end '),
    });
    const prompt = new Prompt(this.tui);
    const keyboard: Component & Focusable = {
      ...component(dock),
      focused: true,
      handleInput: onKey,
      get capturesViewportInput() {
        return prompt.capturesViewportInput;
      },
    };
    this.prompt = prompt;
    this.scrollback = new Scrollback(conversation, onNearTop);
    this.#home = above(this.scrollback, keyboard);
    this.tui.setLayoutRoot(this.#home);
    this.tui.setFocus(keyboard);
  }

  open({ title, draw }: Page): void {
    const text = component(remembered((width) => hanging(' ', draw(width - 2))));
    const page = new ScrollView(text, {
      primary: true,
      scrollbar: 'auto',
      scrollbarTrackStyle: dim,
      scrollbarThumbStyle: dim,
    });
    const heading = component((width) => [rule(width, bold(safe(title)))]);
    const footer = component((width) => [rule(width, '', dim('↑↓ pgup pgdn scroll · esc closes'))]);
    this.page = page;
    this.tui.setLayoutRoot(
      new VStack([
        { component: heading, basis: 1 },
        { component: page, basis: 0, grow: 1 },
        { component: footer, basis: 1 },
      ]),
    );
  }

  closePage(): void {
    this.page = undefined;
    this.tui.setLayoutRoot(this.#home);
  }

  start(): void {
    this.tui.start();
    this.tui.renderNow();
  }

  async stop(): Promise<void> {
    // A key's release would otherwise reach the shell.
    await this.tui.terminal.drainInput(200, 20);
    this.tui.stop({ preserveScreen: true });
  }
}
