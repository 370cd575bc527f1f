import { saveRef } from '../git/branch.ts';
import { commitTree, treeOf } from '../git/commits.ts';
import { git, tryGit } from '../git/git.ts';
import { surveyTree } from '../git/previews.ts';
import type { Repository, Tree } from '../git/repository.ts';
import type { SizedFile } from '../git/size-limits.ts';
import { type Staged, type StagingOptions, withAllStaged } from '../git/snapshots.ts';
import { writeTree } from '../git/submodules.ts';
import { isOnBase } from '../git/worktrees.ts';
import type { WorktreeRow } from '../store/schema.ts';
import type { TeamStore } from '../store/store.ts';
import { listIgnoredWork, saveIgnoredWork } from './ignored-work.ts';
import { getTeam, RUNTIME } from './teams.ts';
import { assertSavable } from './unsavable-work.ts';
import { checkpointsOf, type ExcludedFiles, findWorktree, recordCheckpoint } from './worktree-records.ts';

export interface Files {
  tree: string;
  isAstray: boolean;
  /** They differ from the base's. */
  isChanged: boolean;
  /** The new files that `tree` lacks because of their size. */
  oversized: SizedFile[];
}

export interface Saved {
  ref: string;
  /** Missing if the work cannot be merged back, because its HEAD had strayed or git ignores it. */
  commit?: string;
}

/** Reads and saves the files of one worktree, and never changes them. */
export class WorktreeFiles {
  protected readonly store: TeamStore;
  protected readonly repository: Repository;
  protected readonly row: WorktreeRow;
  readonly tree: Tree;

  protected constructor(store: TeamStore, repository: Repository, row: WorktreeRow, path: string) {
    this.store = store;
    this.repository = repository;
    this.row = row;
    this.tree = { path, gitDir: row.gitDir };
  }

  get base(): string {
    return this.row.base;
  }

  protected readonly getRoot = async () => (await getTeam(this.store)).root;

  protected withStaged<T>(storage: StagingOptions['storage'], use: (staged: Staged) => Promise<T>): Promise<T> {
    return withAllStaged(this.repository, this.tree, use, { storage, isMemberWork: true });
  }

  protected saveIgnored(staged: Staged) {
    return saveIgnoredWork(this.store, this.repository, this.row.name, staged);
  }

  /** Without `staged`, it writes the files to the repository. */
  protected async readFiles(staged?: Staged): Promise<Files> {
    if (!staged) return this.withStaged('repository', (index) => this.readFiles(index));
    const [tree, baseTree, onBase] = await Promise.all([
      writeTree(this.repository, staged, this.getRoot),
      treeOf(this.repository, this.base),
      isOnBase(this.tree, this.base),
    ]);
    return { tree, isAstray: !onBase, isChanged: tree !== baseTree || !onBase, oversized: staged.omitted };
  }

  protected commitFiles(tree: string, parent = this.base): Promise<string> {
    return commitTree(this.repository, tree, [parent], `Work of ${this.row.name}`);
  }

  protected async isNew({ tree, isChanged }: Files): Promise<boolean> {
    const settled = await this.findSettledTree();
    return settled ? tree !== settled : isChanged;
  }

  protected async findSettledTree(): Promise<string | undefined> {
    return (await findWorktree(this.store, this.row.name))?.settled ?? undefined;
  }

  isAstray = async () => !(await isOnBase(this.tree, this.base));

  protected async saveFiles(files: Files, label = this.row.name): Promise<Saved> {
    const strayHead = files.isAstray ? await git(this.tree, ['rev-list', '-1', '--ignore-missing', 'HEAD']) : '';
    const commit = await this.commitFiles(files.tree, strayHead || this.base);
    const ref = await saveRef(this.repository, this.store.team, label, commit);
    const text = `${this.row.name}'s unlanded work is saved; see it with: git show ${ref}`;
    await this.store.write(async (tx) => tx.emit(RUNTIME, 'work.saved', text, { name: this.row.name, ref }));
    return { ref, commit: files.isAstray ? undefined : commit };
  }

  /** Saves to a ref whatever has not been handed in; with `all`, also what has been handed in. */
  saveWork({ all = false, label }: { all?: boolean; label?: string } = {}): Promise<Saved | undefined> {
    return this.withStaged('repository', async (staged) => {
      const [ignored, files] = await Promise.all([this.saveIgnored(staged), this.readFiles(staged)]);
      if (all ? files.isChanged : await this.isNew(files)) return this.saveFiles(files, label);
      return ignored?.ref ? { ref: ignored.ref } : undefined;
    });
  }

  /** Records the files as a commit that another machine could go on from, unless the last one has them. */
  async checkpoint(): Promise<void> {
    const { name } = this.row;
    const { tree, isChanged } = await this.readFiles();
    const [last] = checkpointsOf(await findWorktree(this.store, name));
    const known = last && (await tryGit(this.repository, ['rev-parse', `${last}^{tree}`, `${last}^`])).stdout;
    if (isChanged ? known === `${tree}\n${this.base}\n` : !last) return;
    const commit = isChanged ? await this.commitFiles(tree) : undefined;
    await this.store.write((tx) => recordCheckpoint(tx, name, commit));
  }

  async survey(): Promise<ExcludedFiles & { changedLines: Map<string, string> }> {
    const { changedLines, ignored, oversized } = await surveyTree(this.repository, this.tree, this.base);
    const { paths, oversizedPaths } = await listIgnoredWork(this.store, this.row.name, { ...this.tree, ignored });
    return { changedLines, oversized, ignoredPaths: [...paths, ...oversizedPaths] };
  }

  hasNewWork(): Promise<boolean> {
    return this.withStaged('temporary', async (staged) => this.isNew(await this.readFiles(staged)));
  }

  refuseIfUnsavable(): Promise<void> {
    return this.withStaged('temporary', async (staged) =>
      assertSavable(this.store, this.row, staged, (await this.readFiles(staged)).tree),
    );
  }
}
