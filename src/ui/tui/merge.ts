import { merge } from '../../actions/team.ts';
import { count, spelledOut } from '../../host/text.ts';
import { refuseComparison } from '../../team/finding.ts';
import { type MergePreview, previewMerge } from '../../team/merge.ts';
import { LEAD } from '../../team/teams.ts';
import { withMergeDependencies } from '../merge-dependencies.ts';
import type { App } from './app.ts';
import { wrap } from './lines.ts';

async function runMerge(app: App, { tip, into }: MergePreview): Promise<void> {
  const session = app.team();
  const showProgress = (text?: string) => {
    app.mergeProgress = text;
    app.redraw();
  };
  showProgress('Merging…');
  try {
    const { text } = await withMergeDependencies(session.store, showProgress, (mergeDependencies) =>
      session.act(merge, { tip, into }, mergeDependencies),
    );
    await session.unmergedWork.update();
    // The lead's conversation shows the event of a merge.
    if (!text.startsWith('Merged') || app.viewed !== LEAD) app.say(text);
  } finally {
    showProgress();
  }
}

/** Names the target branch and the files, and merges exactly that if the user confirms. */
export async function confirmMerge(app: App): Promise<void> {
  const { store, overview } = app.team();
  await refuseComparison(store, 'merge');
  const preview = await previewMerge(store, process.cwd());
  const { into, checkout, asCommits, changes } = preview;
  if (!changes.length) return app.say(`Team ${store.team} has nothing new to merge.`);
  const lines = [
    `From ${overview.status.branch} into ${checkout}, as ${asCommits ? 'commits' : 'uncommitted changes'}:`,
    ...changes.map(({ status, path }) => `${status}  ${path}`),
  ];
  app.queue.ask({
    id: `merge ${preview.tip} ${into}`,
    title: `Merge ${count(changes.length, 'file')} into ${into}?`,
    body: (width) => wrap(spelledOut(lines.join('\n')), width),
    choices: [
      // The check may take minutes, during which other keys must work.
      { label: `Merge into ${into}`, choose: () => void runMerge(app, preview).catch((error) => app.fail(error)) },
      { label: 'Cancel', choose() {} },
    ],
    // A repeated Enter after `/merge` must not confirm.
    isSudden: true,
  });
}
