// The document: cues in order of time, and the history of their edits.

/**
 * @import { Cue } from "./cue.js"
 * @typedef {{ removed: Cue[], added: Cue[] }} Change An altered cue is in both. Swapping the two lists undoes it.
 * @typedef {(change: Change, isEdit: boolean) => void} Listener
 */

/** @param {Cue} a @param {Cue} b */
const inOrder = (a, b) => a.start - b.start || a.id - b.id;

export class CueDocument {
  /** @type {Change[]} */ #past = [];
  /** @type {Change[]} */ #future = [];
  /** @type {string | null} */ #group = null;
  /** @type {Set<Listener>} */ listeners = new Set();
  #lastId;

  /** @param {Cue[]} cues */
  constructor(cues = []) {
    /** @type {readonly Cue[]} Replaced at each change, never altered. */
    this.cues = cues.toSorted(inOrder);
    this.#lastId = cues.reduce((last, cue) => Math.max(last, cue.id), 0);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** The group that the next edit may join. */
  get group() {
    return this.#group;
  }

  newId = () => ++this.#lastId;

  /**
   * Makes an edit. Edits in a row that name the same group, and so alter the same cue, are undone as one.
   * @param {Change} change @param {string | null} group
   */
  edit(change, group = null) {
    if (!change.removed.length && !change.added.length) return;
    const earlier = group && group === this.#group ? this.#past.pop() : undefined;
    this.#past.push({ removed: (earlier ?? change).removed, added: change.added });
    this.#future = [];
    this.#group = group;
    this.#apply(change, true);
  }

  endGroup() {
    this.#group = null;
  }

  /** Takes in the model's text as it arrives. That is no edit, so undo leaves it. @param {Change} change */
  receive(change) {
    this.#apply(change, false);
  }

  undo() {
    return this.#reverse(this.#past, this.#future);
  }

  redo() {
    return this.#reverse(this.#future, this.#past);
  }

  /** @param {Change[]} from @param {Change[]} to */
  #reverse(from, to) {
    const last = from.pop();
    if (!last) return null;
    const change = { removed: last.added, added: last.removed };
    to.push(change);
    this.endGroup();
    this.#apply(change, true);
    return change;
  }

  /** @param {Change} change @param {boolean} isEdit */
  #apply(change, isEdit) {
    const gone = new Set(change.removed.map((cue) => cue.id));
    this.cues = [...this.cues.filter((cue) => !gone.has(cue.id)), ...change.added].sort(inOrder);
    for (const listener of this.listeners) listener(change, isEdit);
  }
}
