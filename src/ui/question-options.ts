/** A single question's options are choices. Several questions are answered together, in words. */
export function optionsOf({ kind, detail }: { kind: string; detail: string }): string[] {
  const [, ...lines] = detail.split('\n');
  return kind === 'question' && lines.every((line) => line.startsWith('- ')) ? lines.map((line) => line.slice(2)) : [];
}
