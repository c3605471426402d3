// A transcript with its recording and its edits. A segment's text and times never change: an edit makes a new
// segment, so a step of undo is just the old list, and a row needs redrawing only when its segment is another.
import { coalesced } from "./common.js";
import { deleteDraft, newId, saveDraft, saveMedia } from "./drafts.js";
import { reporting } from "./header.js";
import { post } from "./server.js";

const DOUBTFUL_BELOW = 0.5;
const UNDO_STEPS = 200;

export const isDoubtful = (word) => word.probability < DOUBTFUL_BELOW;
export const hasDoubt = (segment) => segment.doubts.length > 0 || segment.words.some(isDoubtful);

/** Until the server has timed its words, an edited segment has none, and carries the `basis` to time them from. */
export function edited(segment, { text, start = segment.start, end = segment.end }) {
  const lead = segment.text.match(/^\s*/)[0];
  text = text === undefined ? segment.text : lead + text.trim().toWellFormed();
  return { ...segment, text, start, end, words: [], basis: segment.basis ?? segment };
}

export class Work extends EventTarget {
  past = [];
  future = [];
  unsaved = false; // It has edits that are not yet in the browser's storage.
  downloaded = false;
  #savedMedia;
  #saveSoon = coalesced(() => this.#save(), 400);
  #settleSoon = coalesced(reporting(() => this.settle()), 300);

  constructor({ name, transcript, media = null, id = newId(), revision = 0 }) {
    super();
    Object.assign(this, { name, transcript, media, id, revision });
  }

  get segments() {
    return this.transcript.segments;
  }

  get isEdited() {
    return this.unsaved || this.revision > 0;
  }

  get wouldBeLost() {
    return this.unsaved || (!this.isEdited && !this.downloaded && this.segments.length > 0);
  }

  /** The next part of a running transcription. Undoing an edit does not take it away. */
  extend(part) {
    for (const segments of [this.segments, ...this.past, ...this.future]) segments.push(...part.segments);
    this.transcript = { ...part, segments: this.segments };
    this.#changed();
  }

  attach(media, isStored = false) {
    this.media = media;
    if (isStored) this.#savedMedia = media;
    else this.#changed();
  }

  /** With `continued`, this edit and the one before are one step of undo. */
  edit(segments, continued = false) {
    if (!continued) this.past = [...this.past.slice(1 - UNDO_STEPS), this.segments];
    this.future = [];
    this.#become(segments.toSorted((a, b) => a.start - b.start));
  }

  undo() {
    this.#step(this.past, this.future);
  }

  redo() {
    this.#step(this.future, this.past);
  }

  /** Resolves once every edit has its word times. */
  async settle() {
    for (let pending; (pending = this.segments.filter((segment) => segment.basis)).length; ) {
      const edits = pending.map(({ basis, text, start, end }) => ({ basis, text, start, end }));
      const timed = await (await post("retime", edits)).json();
      pending.forEach((segment, index) => delete Object.assign(segment, timed[index]).basis);
      this.#changed();
    }
  }

  /** As [name, transcript], the way the server's routes take it. */
  async export(from = 0, to = Infinity) {
    await this.settle();
    const segments = this.segments.slice(from, to).map((segment, id) => ({ ...segment, id }));
    return [this.name, { ...this.transcript, segments }];
  }

  async discard() {
    const wasStored = this.revision > 0;
    Object.assign(this, { unsaved: false, revision: 0 });
    if (wasStored) await deleteDraft(this.id);
    this.#savedMedia = null;
  }

  #step(from, to) {
    if (!from.length) return;
    to.push(this.segments);
    this.#become(from.pop());
  }

  #become(segments) {
    this.transcript = { ...this.transcript, segments };
    this.unsaved = true;
    this.#changed();
    this.#settleSoon();
  }

  #changed() {
    if (this.isEdited) this.#saveSoon();
    this.dispatchEvent(new Event("change"));
  }

  async #save() {
    if (!this.isEdited) return;
    const { id, name, transcript, revision } = this;
    try {
      this.id = await saveDraft({ id, name, transcript, revision });
      Object.assign(this, { revision: revision + 1, unsaved: this.transcript !== transcript, cannotSave: false });
    } catch {
      this.cannotSave = true;
    }
    if (this.media && !this.cannotSave && (this.media !== this.#savedMedia || this.id !== id)) {
      this.#savedMedia = this.media;
      await saveMedia(this.id, this.media).catch(() => {}); // Without room for it, the user chooses it again.
    }
    this.dispatchEvent(new Event("saved"));
  }
}
