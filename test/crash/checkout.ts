import { expect } from 'vitest';
import { formatNotes, getNotesPath, IDS } from './job.ts';

/** The user's side of `merge`: uncommitted edits that it must keep, whenever it is killed. */

/**
 * Edits the checkout after the team has finished. A team that started from uncommitted work merges as uncommitted
 * changes, so there the edits lie in the files that the team changed. Like git, a merge as commits refuses those.
 */
export function editCheckout(w, overlapsTeam: boolean) {
  const firstLine = overlapsTeam ? 'user' : 'start';
  if (overlapsTeam) for (const id of IDS) w.put(getNotesPath(id), formatNotes(firstLine, 'start'));
  w.put('README.md', 'staged\n');
  w.git('add', 'README.md');
  w.put('README.md', 'staged, then edited\n');
  w.put('untracked.txt', 'untracked\n');
  const [unmerged, merged] = [formatNotes(firstLine, 'start'), formatNotes(firstLine, 'team')];
  const readNotes = () => IDS.map((id) => w.file(getNotesPath(id)));

  function expectEditsKept() {
    for (const notes of readNotes()) expect([unmerged, merged], 'G5: a file is whole').toContain(notes);
    expect([w.file('README.md'), w.git('show', ':README.md'), w.file('untracked.txt')], 'G5').toEqual([
      'staged, then edited\n',
      'staged',
      'untracked\n',
    ]);
    expect(w.git('stash', 'list').split('\n'), 'G5').toHaveLength(1);
  }

  function expectMerged() {
    expectEditsKept();
    expect(readNotes(), 'G5').toEqual(IDS.map(() => merged));
    expect(
      IDS.map((id) => w.file(`out-${id}.txt`).trim()),
      'G5',
    ).toEqual(IDS);
    const uncommitted = [' M shared.txt', ...IDS.flatMap((id) => [` M ${getNotesPath(id)}`, `?? out-${id}.txt`])];
    const expectedStatus = ['MM README.md', '?? untracked.txt', ...(overlapsTeam ? uncommitted : [])];
    expect(w.git('status', '--porcelain').split('\n').sort(), 'G5').toEqual(expectedStatus.sort());
    for (const lock of ['index', 'HEAD', 'ORIG_HEAD', 'refs/heads/main'])
      expect(w.has(`.git/${lock}.lock`), `${lock}.lock remains`).toBe(false);
  }

  const hasReplacedFiles = () => w.has('out-1.txt') || readNotes().includes(merged);
  return { expectEditsKept, expectMerged, hasReplacedFiles };
}
