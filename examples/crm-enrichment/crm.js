// A folder stands in for the CRM. Send `idempotencyKey` to a real one, or upsert by domain.
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

export async function writeRecord(folder, record, idempotencyKey) {
  await mkdir(folder, { recursive: true });
  const draft = join(folder, `.${idempotencyKey}`);
  await writeFile(draft, `${JSON.stringify(record, null, 2)}\n`);
  await rename(draft, join(folder, `${record.domain}.json`));
}
