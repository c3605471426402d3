// The list of cues. Only the current row and those in sight exist, so that a long list stays quick.
import { Row } from "./row.js";

/**
 * @import { Match } from "../model/search.js"
 * @import { Editor } from "./editor.js"
 */

const USUAL_HEIGHT = 80; // Pixels, for a row that has not been measured.
const MARGIN = 200; // Pixels above and below the view in which rows exist too.

export class CueList {
  /** @type {Map<number, Row>} */ #rows = new Map();
  /** @type {Map<number, number>} */ #heights = new Map();
  #wantsFocus = false;
  #isDrawing = false;
  #editor;
  /** @type {HTMLElement} */ #scroller;
  /** @type {HTMLElement} */ #list;

  /** @param {Editor} editor */
  constructor(editor) {
    this.#editor = editor;
    this.#scroller = editor.parts.scroller;
    this.#list = editor.parts.list;
    this.#scroller.onscroll = () => this.draw();
    new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(this.#scroller);
  }

  get #current() {
    return this.#rows.get(this.#editor.current?.id ?? NaN);
  }

  get hasFocus() {
    return this.#scroller.contains(this.#editor.root.activeElement);
  }

  /** What is selected in the current cue's text. @returns {Match | null} */
  get selection() {
    const [cue, text] = [this.#editor.current, this.#current?.parts.text];
    return cue && text ? { cue, from: text.selectionStart, to: text.selectionEnd } : null;
  }

  reset() {
    this.#rows.clear();
    this.#heights.clear();
    this.#list.replaceChildren();
    this.#scroller.scrollTop = 0;
  }

  /** Makes an edit of a time or a name that is typed but not yet entered. */
  commit() {
    this.#current?.commit();
  }

  /** @param {number} from */
  setSelection(from, to = from) {
    this.#current?.parts.text.setSelectionRange(from, to);
    this.draw();
  }

  /** @param {number} [from] @param {number} [to] */
  focus(from, to) {
    (this.#current?.parts.text ?? this.#scroller).focus({ preventScroll: true });
    if (from !== undefined) this.setSelection(from, to);
  }

  /** The list's tab may not be showing yet. */
  focusWhenShown() {
    this.#wantsFocus = true;
    this.draw();
  }

  /** Scrolls to a cue, by default the current one. */
  reveal(cue = this.#editor.current) {
    const [scroller, index] = [this.#scroller, cue ? this.#editor.cues.indexOf(cue) : -1];
    if (index < 0) return;
    for (let pass = 0; pass < 2; pass++) {
      const [top, bottom] = this.#tops().slice(index, index + 2); // The first pass has the rows there measured.
      if (top >= scroller.scrollTop && bottom <= scroller.scrollTop + scroller.clientHeight) break;
      scroller.scrollTop = (top + bottom - scroller.clientHeight) / 2;
      this.draw();
    }
  }

  draw() {
    if (this.#isDrawing) return; // Moving the focus selects, which draws.
    this.#isDrawing = true;
    try {
      this.#draw();
    } finally {
      this.#isDrawing = false;
    }
  }

  #draw() {
    const { cues, current } = this.#editor;
    const { scrollTop, clientHeight } = this.#scroller;
    const [hadFocus, before] = [this.hasFocus, this.#tops()];
    const isNear = (/** @type {number} */ index) =>
      before[index + 1] > scrollTop - MARGIN && before[index] < scrollTop + clientHeight + MARGIN;
    const indices = [...cues.keys()].filter((index) => isNear(index) || cues[index] === current);
    const rows = indices.map((index) => this.#rows.get(cues[index].id) ?? new Row(this.#editor, cues[index]));
    for (const row of this.#rows.values()) if (!rows.includes(row)) row.remove();
    this.#rows = new Map(rows.map((row) => [row.cue.id, row]));
    for (const [place, row] of rows.entries()) row.draw(cues[indices[place]], indices[place]);
    this.#arrange(rows.map((row) => row.element));
    if (!clientHeight) return;
    for (const row of rows) this.#heights.set(row.cue.id, row.element.offsetHeight);
    const tops = this.#tops();
    for (const [place, row] of rows.entries()) row.element.style.top = `${tops[indices[place]]}px`;
    this.#list.style.height = `${tops.at(-1)}px`;
    const first = before.findIndex((top) => top >= scrollTop); // What is in sight stays put as rows above are measured.
    if (first >= 0 && tops[first] !== before[first]) this.#scroller.scrollTop += tops[first] - before[first];
    if (this.#wantsFocus || (hadFocus && !this.#current?.element.contains(this.#editor.root.activeElement)))
      this.focus();
    this.#wantsFocus = false;
  }

  /** Puts the rows in order around the one with the focus, which moving would take from it. @param {HTMLElement[]} elements */
  #arrange(elements) {
    if (elements.every((element, place) => this.#list.children[place] === element)) return;
    const fixed = elements.findIndex((element) => element.contains(this.#editor.root.activeElement));
    if (fixed < 0) return this.#list.append(...elements);
    elements[fixed].before(...elements.slice(0, fixed));
    elements[fixed].after(...elements.slice(fixed + 1));
  }

  /** The top of each row, and then the bottom of the last. */
  #tops() {
    let top = 0;
    const bottoms = this.#editor.cues.map((cue) => {
      top += this.#heights.get(cue.id) ?? USUAL_HEIGHT;
      return top;
    });
    return [0, ...bottoms];
  }
}
