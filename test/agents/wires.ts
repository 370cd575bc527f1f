/** The four model APIs that the agents speak, each reduced to: what was heard, and how to answer. */

const events = (list) => list.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
const data = (list) => list.map((each) => `data: ${JSON.stringify(each)}\n\n`).join('');

export const USAGE = { input: 1000, output: 10 };

/** Every string in a value. */
export const wordsOf = (value) =>
  typeof value === 'string'
    ? value
    : value && typeof value === 'object'
      ? Object.values(value).map(wordsOf).join('\n')
      : '';

const after = (items, isModels) => wordsOf(items.slice(items.findLastIndex(isModels) + 1));

let calls = 0;
const nextId = () => `call_${++calls}`;

/** Anthropic's format is answered by the product's own scripted model. */
export const messages = {
  tools: (body) => (body.tools ?? []).map((tool) => tool.name),
  fresh: (body) => after(body.messages, (message) => message.role === 'assistant'),
};

const responses = {
  // The request for a title has tools too.
  tools: (body) =>
    body.text?.format
      ? []
      : [...(body.tools ?? []), ...body.input.flatMap((item) => item.tools ?? [])].flatMap((tool) =>
          tool.tools ? tool.tools.map((inner) => `${tool.name}.${inner.name}`) : [tool.name],
        ),
  fresh: (body) => after(body.input, (item) => item.role === 'assistant' || /_call$/.test(item.type)),
  answer(step) {
    const id = nextId();
    const [name, namespace] = step.name?.split('.').reverse() ?? [];
    const item =
      typeof step === 'string'
        ? { type: 'message', id, role: 'assistant', content: [{ type: 'output_text', text: step }] }
        : typeof step.input === 'string'
          ? { type: 'custom_tool_call', call_id: id, name, namespace, input: step.input }
          : { type: 'function_call', call_id: id, name, namespace, arguments: JSON.stringify(step.input) };
    const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output, total_tokens: USAGE.input + USAGE.output };
    const streamed = [
      { type: 'response.output_item.added', item: { ...item, content: [] } },
      { type: 'response.output_text.delta', item_id: id, delta: step },
    ];
    return events([
      { type: 'response.created', response: { id } },
      ...(typeof step === 'string' ? streamed : []),
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response: { id, usage } },
    ]);
  },
};

const completions = {
  tools: (body) => (body.tools ?? []).map((tool) => (tool.function ?? tool.custom).name),
  fresh: messages.fresh,
  answer(step) {
    const isText = typeof step === 'string';
    const called = { name: step.name, arguments: JSON.stringify(step.input) };
    const delta = isText
      ? { content: step }
      : { tool_calls: [{ index: 0, id: nextId(), type: 'function', function: called }] };
    const chunk = { id: nextId(), object: 'chat.completion.chunk', created: 1, model: 'scripted' };
    const usage = {
      prompt_tokens: USAGE.input,
      completion_tokens: USAGE.output,
      total_tokens: USAGE.input + USAGE.output,
    };
    return `${data([
      { ...chunk, choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] },
      { ...chunk, choices: [{ index: 0, delta: {}, finish_reason: isText ? 'stop' : 'tool_calls' }], usage },
    ])}data: [DONE]\n\n`;
  },
};

const generation = {
  tools: (body) => (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []).map((tool) => tool.name),
  fresh: (body) => after(body.contents, (content) => content.role === 'model'),
  answer(step, url) {
    const part = typeof step === 'string' ? { text: step } : { functionCall: { name: step.name, args: step.input } };
    const whole = {
      candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }],
      usageMetadata: {
        promptTokenCount: USAGE.input,
        candidatesTokenCount: USAGE.output,
        totalTokenCount: USAGE.input + USAGE.output,
      },
    };
    return url.includes('alt=sse') ? data([whole]) : JSON.stringify(whole);
  },
};

export function wireOf(url) {
  const { pathname } = new URL(url, 'http://localhost');
  if (pathname.endsWith('/messages')) return messages;
  if (pathname.endsWith('/responses')) return responses;
  if (pathname.endsWith('/chat/completions')) return completions;
  return /generateContent$/i.test(pathname) ? generation : undefined;
}
