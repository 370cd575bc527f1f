// Stands in for the model: it copies each "Field: value" line out of the sources. It shows nothing of a real model.
export default function answer(prompt) {
  const sources = JSON.parse(/^\{$.*?^\}$/ms.exec(prompt)[0]);
  const findings = Object.entries(sources).flatMap(([source, text]) =>
    [...text.matchAll(/^(\w+): (.+)$/gm)].map(([, field, value]) => ({ field: field.toLowerCase(), value, source })),
  );
  return { findings };
}
