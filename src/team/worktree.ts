import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Merge, mergeFrom, resolveCommit } from '../git/commits.ts';
import type { Repository } from '../git/repository.ts';
import type { Staged } from '../git/snapshots.ts';
import { isSparse, widen } from '../git/sparse.ts';
import { mend, replaceAll } from '../git/submodules.ts';
import { addWorktree, removeWorktree, worktreeExists } from '../git/worktrees.ts';
import { treesFolder } from '../host/paths.ts';
import type { TeamStore } from '../store/store.ts';
import { formatConflictList } from './conflict-messages.ts';
import { notify } from './mail.ts';
import { pinObject } from './pins.ts';
import { mergeOntoTip } from './sync-merge.ts';
import { getTeam, RUNTIME } from './teams.ts';
import { clearConflictRecords, listUnresolvedConflicts, recordConflicts } from './unresolved-conflicts.ts';
import { type Files, WorktreeFiles } from './worktree-files.ts';
import {
  ASTRAY,
  findWorktree,
  forgetWorktree,
  NO_CHANGE,
  type Snapshot,
  setWorktree,
  UNCHANGED,
} from './worktree-records.ts';

export const worktreePath = (store: TeamStore, name: string) => join(treesFolder(store.home, store.team), name);

/** Creates, moves and removes one worktree, with its record in the store. Its methods must not overlap. */
export class Worktree extends WorktreeFiles {
  /** The recorded worktree, if it is still on disk, with any move that a crash cut short completed. */
  static async find(store: TeamStore, repository: Repository, name: string): Promise<Worktree | undefined> {
    const row = await findWorktree(store, name);
    if (!row) return undefined;
    const worktree = new Worktree(store, repository, row, worktreePath(store, name));
    // The check's worktree moves to candidates, which are not pinned.
    const hasLostBase = !!row.moving && name.startsWith('.') && !(await resolveCommit(repository, row.base));
    if (!(await worktreeExists(worktree.tree)) || hasLostBase) {
      await worktree.#forget(`${name}'s worktree was gone`);
      return undefined;
    }
    await mend(repository, worktree.tree, row.settled ?? row.base);
    if (row.moving) await worktree.#finishMove(row.moving);
    return worktree;
  }

  /** `from` is a checkpoint on top of `base`, for a worktree that comes from another machine. */
  static async create(
    store: TeamStore,
    repository: Repository,
    name: string,
    base: string,
    from?: { commit: string; settled: string | null },
  ): Promise<Worktree> {
    const path = worktreePath(store, name);
    // No tool runs before the record exists, so a folder without one holds nobody's work.
    await rm(path, { recursive: true, force: true });
    const { root, pool } = await getTeam(store);
    const { gitDir } = await addWorktree(pool || !existsSync(root) ? repository : { path: root }, path, base);
    const { commit: moving = base, settled = null } = from ?? {};
    const row = {
      team: store.team,
      name,
      gitDir,
      base,
      settled,
      moving,
      checkpoints: from ? JSON.stringify([moving]) : null,
    };
    await store.write(async (tx) => {
      await forgetWorktree(tx, name);
      await tx.db.insertInto('worktrees').values(row).execute();
      tx.emit(RUNTIME, 'worktree.added', `${name} has the worktree ${path}`, { name, path });
    });
    const worktree = new Worktree(store, repository, row, path);
    await worktree.#finishMove(moving).catch(async (error) => {
      if (!from) await worktree.#forget(`${name}'s worktree could not be filled`);
      throw error;
    });
    return worktree;
  }

  /** Discards the files that are not ignored. The move is recorded first, so that a half-replaced tree never passes for work. */
  async moveTo(base: string, content = base, staged?: Staged): Promise<void> {
    if (!staged) return this.withStaged('temporary', (index) => this.moveTo(base, content, index));
    await this.saveIgnored(staged);
    if (content !== base) await pinObject(this.store, content);
    const move = { base, moving: content, settled: null, ...(content === base && { checkpoints: null }) };
    await this.store.write((tx) => setWorktree(tx, this.row.name, move));
    this.row.base = base;
    await this.#finishMove(content, staged);
  }

  async #finishMove(content: string, staged?: Staged): Promise<void> {
    if (isSparse(this.tree)) await widen(this.tree, `${(await getTeam(this.store)).start}`, content);
    const replace = (index: Staged) => replaceAll(this.repository, index, [this.base, content], this.getRoot);
    await (staged ? replace(staged) : this.withStaged('temporary', replace));
    await this.store.write((tx) => setWorktree(tx, this.row.name, { moving: null }));
  }

  /** Edits on top of work that has landed are measured from that work, or undoing part of it would look like no change. */
  async #mergeWithTip(files: Files, tip: string): Promise<Merge> {
    const settled = await this.findSettledTree();
    if (settled) return mergeFrom(this.repository, await this.commitFiles(settled), tip, files.tree);
    return mergeOntoTip(this.store, this.repository, tip, await this.commitFiles(files.tree));
  }

  /** `isRevision` says that what was last handed in is still at the gates, so that this replaces it. */
  async snapshot(isRevision: boolean): Promise<Snapshot> {
    let [ignored, files] = await this.withStaged('repository', (staged) =>
      Promise.all([this.saveIgnored(staged), this.readFiles(staged)]),
    );
    if (!isRevision && !files.isAstray && (await this.findSettledTree())) {
      if (!(await this.isNew(files))) return NO_CHANGE;
      clearConflictRecords(this.tree);
      await this.rebase();
      files = await this.readFiles();
    }
    const { tree, oversized } = files;
    const commit = files.isAstray ? ASTRAY : files.isChanged ? await this.commitFiles(tree) : UNCHANGED;
    if (files.isChanged) await pinObject(this.store, files.isAstray ? tree : commit);
    const conflicts = await listUnresolvedConflicts(this.repository, this.tree, tree);
    return {
      commit,
      tree,
      isNew: await this.isNew(files),
      isRevision,
      conflicts,
      oversized,
      ignoredPaths: ignored?.paths,
    };
  }

  #recordConflicts(merge: Merge, commits: [string, string]): Promise<string[]> {
    return recordConflicts(this.store, this.repository, { name: this.row.name, tree: this.tree, merge, commits });
  }

  /** Merges the saved work `commit` onto `target`, tells the member of any conflicts, and returns the tree. */
  async #mergeSavedWork(target: string, commit: string): Promise<string> {
    const merge = await mergeOntoTip(this.store, this.repository, target, commit);
    if (!merge.conflicts.length) return merge.tree;
    const list = formatConflictList(await this.#recordConflicts(merge, [target, commit]));
    const body = `Your worktree has the earlier work on your task, which conflicts with work that has landed.\n${list}`;
    await this.store.write((tx) => notify(tx, this.row.name, body, { quiet: true }));
    return merge.tree;
  }

  /**
   * Moves to the tip, with the work of `commit` merged in, conflicts as markers. Work that has not been handed in is
   * saved first, or with `unlessBusy` keeps the worktree where it is.
   */
  moveToTip({
    commit,
    unlessBusy = false,
    isSaved = false,
  }: {
    commit?: string | null;
    unlessBusy?: boolean;
    isSaved?: boolean;
  } = {}): Promise<void> {
    return this.withStaged('temporary', async (staged) => {
      const files = await this.readFiles(staged);
      const isBusy = !isSaved && (await this.isNew(files));
      if (isBusy && unlessBusy) return;
      if (isBusy) await this.saveFiles(await this.readFiles());
      const tip = (await getTeam(this.store)).tip ?? this.base;
      const settled = await this.findSettledTree();
      // A task whose whole change is lost to a conflict has no new work, and still has that conflict to resolve.
      if (!unlessBusy || settled) clearConflictRecords(this.tree);
      if (!commit && !files.isChanged && tip === this.base && !settled) return;
      await this.moveTo(tip, commit ? await this.#mergeSavedWork(tip, commit) : tip, staged);
    });
  }

  /** Moves to the tip and keeps the changes. With `onlyIfClean`, a conflict leaves the worktree where it is. */
  async rebase({ onlyIfClean = false } = {}): Promise<void> {
    const files = await this.readFiles();
    const tip = (await getTeam(this.store)).tip ?? this.base;
    if (files.isAstray || (tip === this.base && !(await this.findSettledTree()))) return;
    const merge = await this.#mergeWithTip(files, tip);
    if (merge.conflicts.length && onlyIfClean) return;
    if (merge.conflicts.length) await this.#recordConflicts(merge, [tip, await this.commitFiles(files.tree)]);
    await this.moveTo(tip, merge.tree);
  }

  /** Merges saved work into the files, conflicts as markers. */
  async absorb(commit: string): Promise<void> {
    await this.rebase();
    const files = await this.readFiles();
    if (!files.isAstray)
      await this.moveTo(this.base, await this.#mergeSavedWork(await this.commitFiles(files.tree), commit));
  }

  /** Save its work first. */
  async remove(): Promise<void> {
    await this.refuseIfUnsavable();
    await this.#forget(`${this.row.name}'s worktree is removed`);
  }

  async #forget(text: string): Promise<void> {
    await removeWorktree(this.tree);
    await this.store.write(async (tx) => {
      await forgetWorktree(tx, this.row.name);
      tx.emit(RUNTIME, 'worktree.removed', text, { name: this.row.name, base: this.base });
    });
  }
}
