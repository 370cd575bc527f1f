import { existsSync } from 'node:fs';
import { existingCommits, resolveCommit } from '../git/commits.ts';
import { goneNotice } from '../git/git.ts';
import { recordIgnoredSetupOutput, recordWrittenPaths } from '../git/ignored-files.ts';
import type { Repository } from '../git/repository.ts';
import { isIntact } from '../git/worktrees.ts';
import { Refusal } from '../host/refusal.ts';
import { once, serial } from '../host/serial.ts';
import type { Member, Task } from '../store/schema.ts';
import { notify } from '../team/mail.ts';
import { setMember } from '../team/members.ts';
import { notifyOfExcludedFiles } from '../team/omissions.ts';
import { saveLeftTasks } from '../team/shelving.ts';
import { isAtGate, tasksInWorktree } from '../team/tasks.ts';
import { getTeam, RUNTIME } from '../team/teams.ts';
import { noteChanges } from '../team/touches.ts';
import type { Workspace } from '../team/workspace.ts';
import { Worktree, worktreePath } from '../team/worktree.ts';
import { type ExcludedFiles, findWorktree, NO_CHANGE } from '../team/worktree-records.ts';
import { hasCommandDue, makeBuildable, openWorktree, SetupFailure } from './commands.ts';
import { Halt, type Site } from './site.ts';
import { listWrittenPaths } from './written-paths.ts';

/** If someone has deleted the member's worktree, makes it anew with what was handed in, and tells the member. */
async function replaceIfDeleted({ store }: Site, repository: Repository, name: string): Promise<void> {
  const row = !isIntact(worktreePath(store, name)) && (await findWorktree(store, name));
  if (!row) return;
  const kept = (await tasksInWorktree(store, name)).flatMap(({ snapshot, saved }) => snapshot ?? saved ?? []);
  const commit = (await existingCommits(repository, kept)).at(-1);
  const base = commit && (await resolveCommit(repository, `${commit}^`));
  // A folder that a later write has made holds work, and is mended in place.
  if (commit && base && !existsSync(worktreePath(store, name)))
    await Worktree.create(store, repository, name, base, { commit, settled: row.settled });
  const news =
    'Your worktree was deleted, and is made anew. Edits that you had not handed in are gone: look at the files, and do again what is missing.';
  await store.write(async (tx) => {
    tx.emit(RUNTIME, 'hint', `${name}'s worktree was deleted, with any edits that it had not handed in`);
    await notify(tx, name, news, { quiet: true });
  });
}

/** A member's own worktree. All that changes it goes through one queue, and never while a tool is using it. */
export function ownWorkspace(site: Site, repository: Repository, { name, requests }: Member): Workspace {
  const { store } = site;
  const { setup } = site.team.options;
  const opening = () =>
    once(() => replaceIfDeleted(site, repository, name).then(() => openWorktree(site, repository, name)));
  let opened = opening();

  /** The worktree, which someone may have deleted, or whose repository they may have moved, since it was last used. */
  async function open(): Promise<Worktree> {
    if (!existsSync(repository.gitDir)) {
      const halt = Promise.reject(new Halt({ outcome: 'waiting', reason: goneNotice(site.team.root) }));
      // That is no fault of the member's, so the run ends before it can be failed.
      site.track(halt);
      return halt;
    }
    const last = opened;
    if (!isIntact((await last()).tree.path) && last === opened) opened = opening();
    return opened();
  }

  const inOrder = serial();
  const buildInOrder = serial();
  /** Three stages of being ready: to read, to write, and to build. Writing does not wait for a mere copy. */
  let ready: { files: Promise<unknown>; writes: Promise<unknown>; build: Promise<unknown> } | undefined;
  /** False only while the files are known to be the base's, which saves asking git. */
  let mayDiffer = requests > 0;
  let wasTouched = mayDiffer;
  let needsSurvey = false;
  let shells = 0;
  /** The changes that are under way. */
  let pending = 0;
  const announcedPaths = new Set<string>();

  function change(job: (worktree: Worktree) => Promise<void>) {
    // A first `--setup` that fails ends the member. Later failures may be its own doing, so it is told.
    const isFirst = !ready && !requests && !!setup;
    const earlier = ready?.writes;
    pending++;
    const files = inOrder(async () => {
      await Promise.allSettled([earlier]);
      await job(await open());
    }).finally(() => pending--);
    const build = buildInOrder(async () => {
      await files;
      const worktree = await open();
      const runSetup = () => makeBuildable(site, worktree, name);
      const isDue = await hasCommandDue(site, worktree, name);
      await (isDue ? recordIgnoredSetupOutput(worktree.tree, runSetup) : runSetup()).catch((error) => {
        if (isFirst || !(error instanceof SetupFailure)) throw error;
        return store.write((tx) => notify(tx, name, error.message, { quiet: true }));
      });
    });
    const writes = files.then(async () => (await hasCommandDue(site, await open(), name)) && build);
    ready = { files, writes, build };
    return Object.assign(Promise.all([files, writes, build]), ready);
  }

  /** After a restart, a subagent or a hook may need the worktree before its owner's next turn. So may a tool, after a deletion. */
  function stages() {
    if (ready && (pending || isIntact(worktreePath(store, name)))) return ready;
    const started = change(async () => {});
    // Whoever awaits a stage gets its error.
    void Promise.allSettled([started]);
    return started;
  }

  async function startAfresh(worktree: Worktree, saved?: string | null): Promise<void> {
    if (mayDiffer || saved || (await getTeam(store)).tip !== worktree.base) await worktree.moveToTip({ commit: saved });
    mayDiffer = !!saved || shells > 0;
    needsSurvey = mayDiffer;
  }

  async function sync(worktree: Worktree, member: Member): Promise<void> {
    const tasks = await tasksInWorktree(store, name);
    if (member.sync === 'reset') await startAfresh(worktree, tasks[0]?.incoming);
    else if (await worktree.isAstray()) {
      mayDiffer = true;
      await store.write(async (tx) =>
        tx.emit(
          RUNTIME,
          'worktree.kept',
          `HEAD has been moved in ${worktree.tree.path}, so its files are left as they are`,
        ),
      );
    } else if (member.sync === 'merge') {
      mayDiffer = true;
      await worktree.rebase();
    } else if (member.sync === 'task') await startAfresh(worktree, tasks[0]?.saved);
    else if (!tasks.some(isAtGate) && (await getTeam(store)).tip !== worktree.base) {
      if (member.readOnly) await startAfresh(worktree);
      else await worktree.moveToTip({ unlessBusy: true });
    }
    if (member.sync) await store.write((tx) => setMember(tx, name, { sync: null }));
  }

  async function announceExcludedFiles({ ignoredPaths = [], oversized = [] }: ExcludedFiles): Promise<void> {
    const unannounced = {
      ignoredPaths: ignoredPaths.filter((path) => !announcedPaths.has(path)),
      oversized: oversized.filter(({ path }) => !announcedPaths.has(path)),
    };
    const paths = [...unannounced.ignoredPaths, ...unannounced.oversized.map(({ path }) => path)];
    for (const path of paths) announcedPaths.add(path);
    if (paths.length) await store.write((tx) => notifyOfExcludedFiles(tx, name, unannounced));
  }

  function touch(): void {
    mayDiffer = wasTouched = needsSurvey = true;
  }

  return {
    folder: worktreePath(store, name),

    async forFiles(writes) {
      await (writes ? stages().writes : stages().files);
      if (writes) touch();
    },

    async forShell() {
      await stages().build;
      touch();
      shells++;
      return () => void shells--;
    },

    async prepare(member) {
      // What it changed for its last task is about to go, and its request should not wait for that.
      if (member.sync === 'task') needsSurvey = false;
      await change((worktree) => sync(worktree, member));
    },

    async catchUp({ saved }: Task) {
      await change(async (worktree) => {
        const isBusy = (await tasksInWorktree(store, name)).length > 1 || (await worktree.hasNewWork());
        if (!isBusy) return startAfresh(worktree, saved);
        touch();
        await (saved ? worktree.absorb(saved) : worktree.rebase({ onlyIfClean: true }));
      });
    },

    async recordToolCall(call) {
      const paths = listWrittenPaths(call, worktreePath(store, name));
      if (!paths.length) return;
      await stages().writes;
      recordWrittenPaths((await open()).tree, paths);
    },

    async survey() {
      if (!needsSurvey || !ready) return;
      needsSurvey = shells > 0;
      await ready.writes;
      const survey = await inOrder(async () =>
        // Git fails if a background command removes a file that it reads. A lasting failure shows at the snapshot.
        (await open()).survey().catch((error) => (error instanceof Refusal ? undefined : Promise.reject(error))),
      );
      needsSurvey ||= !survey;
      if (!survey) return;
      await store.write((tx) => noteChanges(tx, name, survey.changedLines));
      await announceExcludedFiles(survey);
    },

    async snapshot() {
      await stages().writes;
      const isRevision = (await tasksInWorktree(store, name)).some((task) => task.snapshot);
      const taken = mayDiffer ? await inOrder(async () => (await open()).snapshot(isRevision)) : NO_CHANGE;
      await announceExcludedFiles(taken);
      const snapshot = { ...taken, wasTouched };
      wasTouched = shells > 0;
      return snapshot;
    },

    checkpoint: () => inOrder(async () => (await Worktree.find(store, repository, name))?.checkpoint()),

    async shelve(remove) {
      await Promise.allSettled([ready?.build]);
      await inOrder(async () => {
        const worktree = await Worktree.find(store, repository, name);
        await saveLeftTasks(store, name, worktree);
        await (remove ? worktree?.remove() : worktree?.moveToTip({ isSaved: true }));
      });
    },
  };
}
