import type { FileView, LineRange } from '../../../models/messages.ts';

const ALL_LINES: LineRange[] = [[1, Number.MAX_SAFE_INTEGER]];

/** The ranges of a file with `lineCount` lines that `shownLines` does not cover. `shownLines` is in ascending order. */
export function getUnreadRanges(shownLines: number[], lineCount: number): LineRange[] {
  return [...shownLines, lineCount + 1]
    .map((line, index): LineRange => [(shownLines[index - 1] ?? 0) + 1, line - 1])
    .filter(([first, last]) => first <= last);
}

const intersectRanges = (left: LineRange[], right: LineRange[]): LineRange[] =>
  left
    .flatMap(([a, b]) => right.map(([c, d]): LineRange => [Math.max(a, c), Math.min(b, d)]))
    .filter(([first, last]) => first <= last);

/** Which version of each file a member has seen, and which of its lines are not in the member's context. */
export class FileViews {
  readonly #views = new Map<string, FileView>();

  get = (path: string) => this.#views.get(path);

  /** Views of the same version add up. */
  add(view: FileView): void {
    const previous = this.#views.get(view.path);
    this.#views.set(
      view.path,
      previous?.hash === view.hash && previous.unread
        ? { ...previous, unread: intersectRanges(previous.unread, view.unread ?? ALL_LINES) }
        : view,
    );
  }

  /**
   * Compaction removes the files' text from the context. Their versions stay known, so Edit still works, and so does
   * Write on a file that holds only the member's own text.
   */
  forgetContents(): void {
    for (const { path, hash, isCreatedByMember } of this.#views.values())
      if (!isCreatedByMember) this.#views.set(path, { path, hash });
  }
}
