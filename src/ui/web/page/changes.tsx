import { useEffect, useState } from 'preact/hooks';
import { act } from './client.ts';
import { type Live, useLive, type View } from './live.ts';
import { Badge, Empty, Said, Some, useAttempt } from './parts.tsx';
import { Review } from './review.tsx';
import type { Status } from './team.tsx';
import { count } from './words.ts';

type Preview = View<'mergePreview'>;

interface ConfirmationProps {
  preview: Preview;
  location: string;
  onConfirm(): void;
  onCancel(): void;
}

function Confirmation({ preview: { into, asCommits, changes }, location, onConfirm, onCancel }: ConfirmationProps) {
  return (
    <div class="notice warn confirmation">
      <p>
        Merge {count(changes.length, 'file')} into <strong>{into}</strong>, as{' '}
        {asCommits ? 'commits' : 'uncommitted changes'}? This changes the files in {location}.
      </p>
      <Some items={changes} batch={20}>
        {(visible) => <pre>{visible.map(({ status, path }) => `${status}  ${path}`).join('\n')}</pre>}
      </Some>
      <div class="row">
        <button type="button" class="primary" onClick={onConfirm}>
          Yes, merge
        </button>
        <button type="button" onClick={onCancel}>
          Cancel
        </button>
      </div>
    </div>
  );
}

interface MergeProps {
  status: Status;
  preview: Live<Preview>;
  /** The commit whose diff is on the page. */
  shownTip?: string;
  reloadPreview(): void;
}

function Merge({ status, preview: { data: preview, error }, shownTip, reloadPreview }: MergeProps) {
  const { team, branch, mergesInto, tip, outcome, check } = status;
  const { attempt, isBusy, ...said } = useAttempt();
  // A confirmation is for one tip, and lapses when the branch moves.
  const [confirmingTip, setConfirmingTip] = useState<string>();
  const report = useLive<View<'report'>>(`/teams/${team}/report`, `${tip} ${outcome}`).data;
  if (!report?.changes.length) return null;
  const isReviewable = !!preview && preview.tip === shownTip;
  function requestConfirmation() {
    if (isBusy || !isReviewable) return;
    setConfirmingTip(shownTip);
    reloadPreview();
  }
  function confirm() {
    setConfirmingTip(undefined);
    attempt(() => act(team, 'merge', { tip: shownTip, into: preview?.into }).finally(reloadPreview));
  }
  const canMerge = !!preview?.changes.length;
  return (
    <section class="card">
      <div class="spread">
        <h2>
          {count(report.changes.length, 'file')} changed on {branch}
        </h2>
        {preview && !canMerge && <Badge state="done" label="merged" />}
        {canMerge && shownTip && (
          <button type="button" class="primary" onClick={requestConfirmation} aria-disabled={isBusy || !isReviewable}>
            Merge
          </button>
        )}
      </div>
      {error && <p class="dim">{error}</p>}
      {canMerge && isReviewable && confirmingTip === shownTip && (
        <Confirmation
          preview={preview}
          location={mergesInto}
          onConfirm={confirm}
          onCancel={() => setConfirmingTip(undefined)}
        />
      )}
      {isBusy && (
        <p class="notice" role="status">
          Merging…{check && ` If the merged tree is new, the check (${check.command}) runs on it first.`}
        </p>
      )}
      {report.risks.map((risk) => (
        <p key={risk} class="notice warn">
          {risk}
        </p>
      ))}
      <Said {...said} />
    </section>
  );
}

function Branch(status: Status) {
  const { team, tip, mergedTip } = status;
  const [reloadCount, setReloadCount] = useState(0);
  const reloadPreview = () => setReloadCount((previous) => previous + 1);
  // Git emits no event when the user resets or switches in a terminal.
  useEffect(() => {
    addEventListener('focus', reloadPreview);
    return () => removeEventListener('focus', reloadPreview);
  }, []);
  const preview = useLive<Preview>(`/teams/${team}/merge`, `${tip} ${mergedTip} ${reloadCount}`);
  const previewTip = preview.data?.tip;
  const diff = useLive<View<'diff'>>(`/teams/${team}/diff`, `${previewTip ?? tip}`, previewTip && `?tip=${previewTip}`);
  const shownTip = diff.query ? diff.version : undefined;
  return (
    <>
      <Merge status={status} preview={preview} shownTip={shownTip} reloadPreview={reloadPreview} />
      <Review status={status} diff={diff} of="the branch" />
    </>
  );
}

export const Changes = (status: Status) =>
  status.branch ? <Branch {...status} /> : <Empty>This team has no branch: it works in your folder.</Empty>;
