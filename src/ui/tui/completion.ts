import { CombinedAutocompleteProvider, fuzzyFilter, type SlashCommand } from '@earendil-works/pi-tui';
import { childEnvironment } from '../../host/environment.ts';
import { runCommand } from '../../host/processes.ts';
import { ripgrepPath } from '../../host/ripgrep.ts';

const MOST_CHARACTERS = 4_000_000;
const MOST_SUGGESTIONS = 30;
const LISTING_MS = 3000;
const FRESH_MS = 10_000;

async function listFiles(root: string): Promise<string[]> {
  const argv = [await ripgrepPath(), '--files', '--hidden', '--glob=!.git'];
  const { stdout } = await runCommand(argv, {
    cwd: root,
    env: childEnvironment(),
    most: MOST_CHARACTERS,
    timeoutMs: LISTING_MS,
  });
  return stdout.split('\n').filter(Boolean).sort();
}

/** Completes `/commands` and `@files`. The library's own file search needs `fd`, which few machines have. */
export class Completion extends CombinedAutocompleteProvider {
  readonly #root: string;
  #listing: { files: Promise<string[]>; at: number } | undefined;

  constructor(commands: SlashCommand[], root: string) {
    super(commands, root);
    this.#root = root;
  }

  override async getSuggestions(...place: Parameters<CombinedAutocompleteProvider['getSuggestions']>) {
    const [lines, line, column] = place;
    const prefix = /(?<=^|\s)@\S*$/.exec(lines[line]?.slice(0, column) ?? '')?.[0];
    if (!prefix) return super.getSuggestions(...place);
    if (!this.#listing || Date.now() - this.#listing.at > FRESH_MS)
      this.#listing = { files: listFiles(this.#root), at: Date.now() };
    const paths = fuzzyFilter(await this.#listing.files, prefix.slice(1), (path) => path).slice(0, MOST_SUGGESTIONS);
    const items = paths.map((path) => ({ label: path, value: path.includes(' ') ? `@"${path}"` : `@${path}` }));
    return items.length ? { items, prefix } : null;
  }
}
