import { ScrollView } from '@earendil-works/pi-tui';
import { component, type Draw } from './lines.ts';
import { dim } from './theme.ts';

/** Follows the end of its text, and asks for older text as the top comes near. */
export class Scrollback extends ScrollView {
  readonly #onNearTop: () => void;
  #height = 0;
  #grewAtTop = false;

  constructor(draw: Draw, onNearTop: () => void) {
    super(component(draw), {
      follow: 'end',
      primary: true,
      scrollbar: 'auto',
      scrollbarTrackStyle: dim,
      scrollbarThumbStyle: dim,
    });
    this.#onNearTop = onNearTop;
  }

  /** Call it when older text has been added, so that the next frame keeps the reader's place. */
  keepPlace(): void {
    this.#grewAtTop = true;
  }

  override updateLayout(height: number, viewportHeight: number, requestRender: () => void): void {
    const place = this.#grewAtTop && !this.isFollowingEnd ? this.scrollTop + height - this.#height : undefined;
    super.updateLayout(height, viewportHeight, requestRender);
    if (place !== undefined) this.scrollTo(place);
    this.#grewAtTop = false;
    this.#height = height;
    if (this.scrollTop < viewportHeight) this.#onNearTop();
  }
}
