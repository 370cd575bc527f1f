import { Empty, Some, toneOf } from './parts.tsx';
import type { TaskView } from './tasks.tsx';
import type { Status } from './team.tsx';

const NODE = { width: 200, height: 56 };
const STEP = { x: 256, y: 72 };

/** Each task stands one column to the right of its last blocker. The store refuses cycles. */
function layOut(tasks: TaskView[]) {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const columns = new Map<string, number>();
  function columnOf(id: string): number {
    const blockers = byId.get(id)?.blockedBy.filter((each) => byId.has(each)) ?? [];
    const column = columns.get(id) ?? Math.max(-1, ...blockers.map(columnOf)) + 1;
    columns.set(id, column);
    return column;
  }
  const nodes = [...Map.groupBy(tasks, (task) => columnOf(task.id))].flatMap(([column, stacked]) =>
    stacked.map((task, row) => ({ task, x: column * STEP.x, y: row * STEP.y })),
  );
  const places = new Map(nodes.map((node) => [node.task.id, node]));
  const edges = nodes.flatMap((to) =>
    to.task.blockedBy.flatMap((id) => {
      const from = places.get(id);
      if (!from) return [];
      const [x, y, end] = [from.x + NODE.width, from.y + NODE.height / 2, to.y + NODE.height / 2];
      return `M${x} ${y}C${x + 30} ${y} ${to.x - 30} ${end} ${to.x} ${end}m-6 -4l6 4l-6 4`;
    }),
  );
  const width = nodes.reduce((most, { x }) => Math.max(most, x), 0) + NODE.width;
  return { nodes, edges, width, height: nodes.reduce((most, { y }) => Math.max(most, y), 0) + NODE.height };
}

function Drawing({ team, tasks }: Pick<Status, 'team' | 'tasks'>) {
  const { nodes, edges, width, height } = layOut(tasks);
  return (
    <div class="card graph">
      <div style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          <path d={edges.join('')} />
        </svg>
        {nodes.map(({ task: { id, subject, status, stage, owner, blockedBy }, x, y }) => (
          <a
            key={id}
            href={`#/teams/${team}/tasks/${id}`}
            title={blockedBy.length ? `${subject} (after ${blockedBy.join(', ')})` : subject}
            class={toneOf(stage ?? status)}
            style={{ left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` }}
          >
            <b>
              #{id} {subject}
            </b>
            <span>{[stage ?? status, owner].filter(Boolean).join(' · ')}</span>
          </a>
        ))}
      </div>
    </div>
  );
}

export function Graph({ team, tasks }: Status) {
  if (!tasks.length) return <Empty>There are no tasks yet.</Empty>;
  return (
    <Some items={tasks} batch={250}>
      {(shown) => <Drawing team={team} tasks={shown} />}
    </Some>
  );
}
