import { describeUse } from '../../actions/authority.ts';
import { MOST } from '../../config/limits.ts';
import { mask } from '../../host/environment.ts';
import { clip } from '../../host/text.ts';
import type { Message } from '../../models/messages.ts';
import { lettersIn, type PastMessage } from '../../team/history.ts';

export interface Part {
  kind: 'mail' | 'speech' | 'call' | 'result' | 'error' | 'summary';
  /** The sender of mail, or one line for a call. */
  title?: string;
  text: string;
}

function partsOf(message: Message): Part[] {
  if (message.role === 'tool')
    return [{ kind: message.isError ? 'error' : 'result', title: message.name, text: message.text }];
  if (message.role === 'summary') return [{ kind: 'summary', text: message.text }];
  if (message.role !== 'assistant')
    return lettersIn(message.text).map(({ sender, body }) => ({ kind: 'mail', title: sender, text: body }));
  return message.content.flatMap((block): Part[] => {
    if (block.type === 'text') return block.text.trim() ? [{ kind: 'speech', text: block.text }] : [];
    if (block.type !== 'toolCall') return [];
    const text = Object.entries(block.arguments)
      .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
      .join('\n');
    return [{ kind: 'call', title: describeUse({ tool: block.name, input: block.arguments }), text }];
  });
}

/** Text alone: no images, thinking or signatures. Masking comes first, since a cut could halve a key. */
export function transcriptView({ position, at, message }: PastMessage) {
  const parts = partsOf(message).map((part) => ({ ...part, text: clip(mask(part.text), MOST.toolOutput) }));
  return { position, at: new Date(at).toISOString(), parts };
}
