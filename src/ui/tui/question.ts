import { type Draw, fit, folded, hanging, rule, safe } from './lines.ts';
import { accent, bold, dim, plain, warning } from './theme.ts';

export interface Choice {
  label: string;
  /** Choosing it first asks for a text, under this heading. */
  asks?: string;
  choose(text: string): unknown;
}

/** Something for the person to decide. It shows above the editor, and never takes away what they are typing. */
export interface Request {
  /** The same question has the same id in every frame. */
  id: string;
  title: string;
  body: Draw;
  choices: Choice[];
  /** It comes unasked, so a key that was meant for something else must not answer it. */
  isSudden?: boolean;
}

/** The request that is on the screen. */
export interface Question extends Request {
  /** Its place in the queue. */
  place?: string;
  dismiss(): void;
}

/** `pointer` is missing while keys go elsewhere. The body gives way, so that the choices always fit in `most` lines. */
export function drawQuestion(question: Question, pointer: number | undefined, most: number, width: number): string[] {
  const choices = question.choices.map(({ label }, index) => {
    const colour = index === pointer ? accent : pointer === undefined ? dim : plain;
    return fit(colour(`${index === pointer ? '❯' : ' '} ${index + 1}. ${safe(label)}`), width);
  });
  const body = folded(question.body(width - 3), Math.max(2, most - choices.length - 2));
  return [
    rule(width, bold(safe(question.title)), question.place, warning),
    ...hanging('  ', body),
    ...(body.length ? [''] : []),
    ...choices,
  ];
}
