import { chmod, mkdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import * as z from 'zod';
import { DRAFT_SUFFIX } from '../../../git/snapshots.ts';
import { listSecretsIn, rejectPlaceholders, restoreSecrets } from '../../../host/placeholders.ts';
import { Refusal } from '../../../host/refusal.ts';
import { serial } from '../../../host/serial.ts';
import { some } from '../../../host/text.ts';
import type { FileView } from '../../../models/messages.ts';
import editText from './descriptions/edit.md';
import writeText from './descriptions/write.md';
import { hashOf, loadFile, pathInput, readyPath } from './files.ts';
import {
  decodeFile,
  EMPTY_FILE,
  encodeFile,
  mayChangeLineEndings,
  normalizeInput,
  replaceAllText,
  replaceText,
  type TextFile,
} from './text-file.ts';
import { defineTool, type Output, type ToolContext } from './tool.ts';

/** Members may share a folder, so looking at a file and replacing it is one step. */
const oneAtATime = serial();

/** A crash or a full disk leaves the old file whole. */
async function replaceFile(path: string, bytes: Buffer, exists: boolean): Promise<void> {
  const draft = path + DRAFT_SUFFIX;
  await mkdir(dirname(path), { recursive: true });
  await rm(draft, { force: true });
  try {
    await writeFile(draft, bytes, { flag: 'wx' });
    if (exists) await chmod(draft, (await stat(path)).mode);
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

interface FileChange {
  /** The parameter that holds the new text. */
  parameter: 'content' | 'new_string';
  /** `file` is undefined if there is none. */
  apply(file: TextFile | undefined): TextFile;
}

/** Throws if replacing all of `file` with `newText` would lose something that the member has not seen. */
function assertReplaceable(inputPath: string, file: TextFile, newText: string, { unread }: FileView): void {
  if (!unread)
    throw new Refusal(`You have not seen all of ${inputPath} as it is now. Use Edit, or read all of it first.`);
  if (unread.length) {
    const ranges = unread.map(([first, last]) => (first === last ? first : `${first}-${last}`));
    throw new Refusal(
      `Write would lose the lines of ${inputPath} that you have not read in full: ${some(ranges)}. Use Edit, or read them first; a line that was cut needs limit 1.`,
    );
  }
  if (mayChangeLineEndings(file, newText))
    throw new Refusal(`${inputPath} mixes CRLF and LF line endings, which Write would change. Use Edit.`);
  if (listSecretsIn(file.text).some(([secret]) => !newText.includes(secret)))
    throw new Refusal(`${inputPath} holds a key that is hidden from you, and would lose it. Use Edit.`);
}

async function changeFile(context: ToolContext, given: string, { parameter, apply }: FileChange): Promise<Output> {
  const path = await readyPath(context, given, true);
  const replacesAll = parameter === 'content';
  return oneAtATime(async () => {
    const old = await loadFile(path);
    const file = old && decodeFile(old);
    if (old && !file) {
      throw new Refusal(
        `${given} is not UTF-8, or UTF-16 with a byte-order mark, and editing it here would damage it. Use a shell command that keeps its encoding.`,
      );
    }
    const changed = apply(file);
    if (!old) rejectPlaceholders('file_path', given);
    rejectPlaceholders(parameter, changed.text, file?.text);
    const bytes = encodeFile(changed);
    const view = context.seen.get(path);
    if (!old?.equals(bytes)) {
      if (old && !view) throw new Refusal(`${given} exists, and you have not read it. Read it first.`);
      if (old && view?.hash !== hashOf(old))
        throw new Refusal(`${given} has changed since you read it. Read it again.`);
      if (file && view && replacesAll) assertReplaceable(given, file, changed.text, view);
      await replaceFile(path, bytes, !!old);
    }
    // An edit shifts line numbers, so the ranges of a partial view no longer apply.
    const isFullySeen = replacesAll || !old || (view?.unread?.length === 0 && view.hash === hashOf(old));
    const isCreatedByMember = !old || (view?.isCreatedByMember && view.hash === hashOf(old));
    const seen = { path, hash: hashOf(bytes), unread: isFullySeen ? [] : undefined, isCreatedByMember };
    return { text: `${given} is ${old ? 'updated' : 'created'}.`, seen };
  });
}

/** The model's `input` in the form of `file.text`: Read shows neither carriage returns nor secrets. */
const toFileText = (file: TextFile, input: string) => restoreSecrets(normalizeInput(file, input), file.text);

export const write = defineTool({
  name: 'Write',
  description: writeText,
  input: z.object({ file_path: pathInput, content: z.string() }),
  run: ({ file_path, content }, context) =>
    changeFile(context, file_path, {
      parameter: 'content',
      apply: (file = EMPTY_FILE) => replaceAllText(file, toFileText(file, content)),
    }),
});

export const edit = defineTool({
  name: 'Edit',
  description: editText,
  input: z.object({
    file_path: pathInput,
    old_string: z.string(),
    new_string: z.string(),
    replace_all: z.boolean().optional(),
  }),
  runsOnce: true,
  run: ({ file_path, old_string, new_string, replace_all }, context) =>
    changeFile(context, file_path, {
      parameter: 'new_string',
      apply(file) {
        if (!old_string && !file?.text) return replaceAllText(file ?? EMPTY_FILE, new_string);
        if (!file) throw new Refusal(`${file_path} does not exist. Create it with Write.`);
        const [oldText, newText] = [toFileText(file, old_string), toFileText(file, new_string)];
        if (!oldText || oldText === newText)
          throw new Refusal('old_string must be some of the text, and differ from new_string.');
        const matchCount = file.text.split(oldText).length - 1;
        if (!matchCount)
          throw new Refusal(
            `old_string is not in ${file_path}. Read the file, and copy the text exactly, without line numbers.`,
          );
        if (matchCount > 1 && !replace_all)
          throw new Refusal(
            `old_string is in ${file_path} ${matchCount} times. Add lines around it, or set replace_all.`,
          );
        return replaceText(file, oldText, newText);
      },
    }),
});
