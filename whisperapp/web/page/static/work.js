// A piece of work: a document that is stored at every change, with its recording and the job that it came from.
import { oneAtATime } from "./dom.js";
import { CueDocument } from "./model/document.js";
import { cueOf, headerOf, transcriptOf } from "./model/transcript.js";
import { call, gradio, isGone, whileReachable } from "./server.js";
import * as storage from "./storage.js";

/**
 * @import { Cue } from "./model/cue.js"
 * @import { Change } from "./model/document.js"
 * @import { Entry } from "./storage.js"
 */

export const NOTHING_YET = { segments: 0, words: 0 };
const NO_CHANGE = { removed: [], added: [] };

/** The revision of each piece of work that this tab has shown. Later ones are another tab's. @type {Map<string, number>} */
export const seen = new Map();
/** Told when work was stored, or could not be. @type {Set<(work: Work) => void>} */
export const storageListeners = new Set();
/** @type {Set<Work>} */
const unstored = new Set();

addEventListener("beforeunload", (event) => unstored.size && event.preventDefault());

export class Work {
  cannotStore = false;
  /** How its run stands, in words. */
  status = "";
  /** @type {Blob[]} The parts of a recording that this tab is making. */
  parts = [];
  #writing = Promise.resolve();
  #style = {};

  /** @param {Entry} entry @param {Cue[]} cues */
  constructor(entry, cues = []) {
    this.entry = entry;
    this.isEdited = entry.revision > 0;
    this.document = new CueDocument(cues);
    this.document.listeners.add((change, isEdit) => this.store(change, isEdit));
    seen.set(entry.id, entry.revision);
  }

  /** Stored work, or else the run of the server's job with this id. @param {string} id */
  static async open(id) {
    const [entry, cues] = await storage.read(id);
    return new Work(entry ?? storage.newEntry({ id, name: "", origin: "run", job: id, received: NOTHING_YET }), cues);
  }

  get title() {
    return this.entry.note ? `${this.entry.name} (${this.entry.note})` : this.entry.name;
  }

  /** Whether more of its run's text is to come. */
  get isArriving() {
    return Boolean(this.entry.received);
  }

  get isStored() {
    return !unstored.has(this);
  }

  get transcript() {
    return transcriptOf(this.entry.header, this.document.cues);
  }

  /** What the server needs to write its files. A run that nobody edited is written from the job, which holds more. */
  get forDownload() {
    const { name, job, origin } = this.entry;
    return { name, job: origin === "run" && !this.isEdited ? job : null, transcript: this.transcript };
  }

  /** @param {Change} change */
  store(change = NO_CHANGE, isEdit = false) {
    const { cues } = this.document;
    this.isEdited ||= isEdit;
    unstored.add(this);
    const writing = this.#writing.then(async () => {
      try {
        // After a failure the stored cues lack a change, so a stamp that matches none has them all written.
        const entry = this.cannotStore ? { ...this.entry, stamp: this.entry.stamp && "" } : { ...this.entry };
        const { id, note, revision, stamp, changed } = await storage.write(entry, cues, change, isEdit);
        Object.assign(this.entry, { revision, stamp, changed }, id === entry.id ? {} : { id, note });
        seen.set(id, revision);
        this.cannotStore = false;
        if (this.#writing === writing) unstored.delete(this);
      } catch {
        this.cannotStore = true;
      }
      for (const listener of storageListeners) listener(this);
    });
    this.#writing = writing;
    return writing;
  }

  /** @param {Partial<Entry>} values */
  update(values) {
    Object.assign(this.entry, values);
    return this.store();
  }

  /** The cues of a transcript from the server, with ids that are free in this document. @param {any} transcript @returns {Cue[]} */
  cuesOf(transcript) {
    return transcript.segments.map((/** @type {any} */ segment) => cueOf(segment, this.document.newId()));
  }

  /** Takes what is new of a run, and has text that nobody edited cut in this style. @param {object} style */
  catchUp(style) {
    this.#style = style;
    return this.#catchUp();
  }

  #catchUp = oneAtATime(async () => {
    const { origin, job, received, header } = this.entry;
    const style = JSON.stringify(this.#style);
    const needsCutting = !this.isEdited && this.entry.style !== style;
    if (origin === "run" && (received || needsCutting)) {
      try {
        const skip = needsCutting ? NOTHING_YET : received;
        this.#take(await call("read_job", { job, skip, style: this.#style }), needsCutting, style);
      } catch (error) {
        if (!isGone(error) || !this.entry.name) throw error;
        await this.update({ received: null, job: null, origin: "file" }); // The job has expired; the text stays.
      }
    } else if (origin === "live" && !header.shaped && needsCutting && !(await isBeingRecorded(this.entry.id))) {
      const cut = await call("cut", { transcript: this.transcript, style: this.#style });
      if (this.isEdited) return;
      Object.assign(this.entry, { style, header: headerOf(cut) });
      this.document.receive({ removed: [...this.document.cues], added: this.cuesOf(cut) });
    }
  });

  /** @param {any} reply Of read_job. @param {boolean} isAfresh Whether it starts from the first word. @param {string} style */
  #take({ name, note, status, more, whole, received }, isAfresh, style) {
    const { document, entry, isEdited } = this;
    if (isAfresh && isEdited && entry.style) return; // An edit came first, and fixed the cues.
    this.status = status;
    Object.assign(entry, { style, header: headerOf(whole ?? more), received: whole ? null : received });
    if (!entry.name) Object.assign(entry, { name, note });
    if (!isEdited && (whole || isAfresh)) {
      document.receive({ removed: [...document.cues], added: this.cuesOf(whole ?? more) });
    } else if (whole || more.segments.length) {
      document.receive({ removed: [], added: this.cuesOf(more ?? whole) });
    }
    if (whole && isEdited) document.edit(withFinalSpeakers(document.cues, whole.segments));
  }

  /** The recording, if this browser has it. */
  async localMedia() {
    if (this.parts.length) return new Blob(this.parts, { type: this.parts[0].type });
    return this.entry.media ? storage.readMedia(this.entry.media) : null;
  }

  /** The job that has its recording. One that only this browser has is sent to the server first. */
  async recordingJob() {
    const { job, name } = this.entry;
    if (job && (await call("has_recording", { job }))) return job;
    const media = await this.localMedia();
    if (!media) return null;
    const { path } = await whileReachable(() => gradio.upload(new File([media], "recording")));
    await this.update({ job: await call("keep_recording", { file: { path, orig_name: name } }) });
    return this.entry.job;
  }
}

/** A tab that records holds a lock named after its work. @param {string} id */
export async function isBeingRecorded(id) {
  return (await navigator.locks?.query())?.held?.some(({ name }) => name === id) ?? false;
}

/** Speakers are known only at a run's end, so cues that came earlier get theirs then. @param {readonly Cue[]} cues @param {any[]} segments */
function withFinalSpeakers(cues, segments) {
  const named = segments.filter((segment) => segment.speaker);
  const removed = named.length ? cues.filter((cue) => !cue.speaker) : [];
  const speakerAt = (/** @type {number} */ time) =>
    (named.findLast(({ start }) => start * 1000 <= time) ?? named[0]).speaker;
  return { removed, added: removed.map((cue) => ({ ...cue, speaker: speakerAt((cue.start + cue.end) / 2) })) };
}
