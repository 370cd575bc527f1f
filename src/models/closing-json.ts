const MOST_TRIES = 200;

/** The JSON object or array with which a model's answer ends, whatever words or code fence surround it. */
export function closingJson(text: string): unknown {
  const end = Math.max(text.lastIndexOf('}'), text.lastIndexOf(']')) + 1;
  const starts = [...text.matchAll(text[end - 1] === '}' ? /\{\s*["}]/g : /\[/g)];
  for (const { index } of starts.slice(0, MOST_TRIES).concat(starts.slice(MOST_TRIES).slice(-MOST_TRIES))) {
    try {
      return JSON.parse(text.slice(index, end));
    } catch {
      // That bracket did not open the last value; a later one may.
    }
  }
  return undefined;
}
