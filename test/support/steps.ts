/** Tool calls for scripted members. */

export const call = (name, input = {}) => ({ name, input });
export const spawn = (name, more = {}) => call('Agent', { name, prompt: `Brief for ${name}.`, ...more });
export const task = (subject, more = {}) => call('TaskCreate', { subject, description: `Do ${subject}.`, ...more });
export const update = (taskId, more) => call('TaskUpdate', { taskId: `${taskId}`, ...more });
export const complete = (taskId, more = {}) => update(taskId, { status: 'completed', ...more });
export const mail = (to, message, more = {}) => call('SendMessage', { to, message, ...more });
export const bash = (command, more = {}) => call('Bash', { command, ...more });
export const read = (file_path, more = {}) => call('Read', { file_path, ...more });
export const write = (file_path, content) => call('Write', { file_path, content });
export const rewrite = (path, content) => [read(path), write(path, content)];
export const range = (n) => Array.from({ length: n }, (_, i) => i + 1);

/** The id of the task that this request hands over, sends back or reminds of. */
export const taskIn = ({ fresh }) =>
  [...fresh.matchAll(/^Task (\d+), from|^Your task (\d+) .*did not land/gm)].at(-1)?.slice(1).find(Boolean);

/** The lead answers its first request with `plan`; a teammate does `work` whenever it is told of a task. */
export const team = (plan, work) => (heard) => {
  if (heard.who === 'team-lead') return heard.step === 0 ? plan : undefined;
  const id = taskIn(heard);
  return id ? work(id, heard) : undefined;
};

/** The lead alone, giving these answers in turn. */
export const solo =
  (...answers) =>
  (heard) =>
    answers[heard.step];

export const verdict = (value) => JSON.stringify(value);

export const ownFile = (id) => [write(`out-${id}.txt`, `${id}\n`), complete(id)];

/** For a script that never answers. */
export const never = new Promise(() => {});
