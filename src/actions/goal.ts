import * as z from 'zod';
import { count } from '../host/text.ts';
import { clearGoal, setGoal } from '../team/goals.ts';
import { getTeam } from '../team/teams.ts';
import { defineAction } from './action.ts';
import { longText } from './input.ts';

export const goal = defineAction({
  name: 'goal',
  description: 'Sets, clears or shows the condition that the team works toward.',
  who: ['person'],
  input: z.object({ text: longText.trim().optional(), clear: z.boolean().optional() }),
  run: ({ write }, { text, clear }) =>
    write(async (tx) => {
      const clears = clear || /^(clear|stop|off|reset|none|cancel)$/i.test(text ?? '');
      if (clears) await clearGoal(tx);
      else if (text) await setGoal(tx, text);
      const { goal } = await getTeam(tx);
      if (!goal) return { text: clears ? 'The goal is cleared.' : 'There is no goal.', data: { goal } };
      const rounds = goal.rounds ? `, after ${count(goal.rounds, 'round')}` : '';
      return {
        text: `Goal (${goal.state}${rounds}): ${goal.text}${goal.reason ? `\n${goal.reason}` : ''}`,
        data: { goal },
      };
    }),
});
