// The editor: the open work and the place in it. Actions change its document, and the views draw that.
import { addStylesheet, counted, create, partsOf, saveBlob, write } from "../dom.js";
import { labelsOf, linesOf, speakersOf } from "../model/checks.js";
import { RefusedEdit } from "../model/commands.js";
import { oneLine } from "../model/cue.js";
import { doubtsIn } from "../model/search.js";
import { formatClock } from "../model/times.js";
import { limits } from "../settings.js";
import { storageListeners } from "../work.js";
import { bindControls } from "./controls.js";
import { CueList } from "./list.js";
import { Player } from "./player.js";
import { Reading } from "./reading.js";
import { Recording } from "./recording.js";
import { Waveform } from "./waveform.js";

/**
 * @import { Cue } from "../model/cue.js"
 * @import { Change } from "../model/document.js"
 * @import { Query } from "../model/search.js"
 * @import { Work } from "../work.js"
 */

const LANGUAGES = new Intl.DisplayNames("en", { type: "language" });
const NO_LIMITS = { width: Infinity, speed: Infinity, lines: Infinity, shortest: 0, longest: Infinity };

export class Editor {
  /** @type {Work | null} */ work = null;
  /** @type {Cue | null} The cue that actions apply to. */ current = null;
  /** @type {Query | null} */ query = null;
  /** @type {Map<Cue, string>} */ labels = new Map();
  #speakers = "";

  /** A shadow root keeps Gradio's styles and ours apart. @param {HTMLElement} element */
  static async create(element) {
    const root = element.appendChild(create("div")).attachShadow({ mode: "open" });
    const [markup] = await Promise.all([
      fetch(new URL("editor.html", import.meta.url)).then((reply) => reply.text()),
      addStylesheet(root, new URL("editor.css", import.meta.url)),
    ]);
    root.append(create("template", { innerHTML: markup }).content);
    return new Editor(root);
  }

  /** @param {ShadowRoot} root */
  constructor(root) {
    this.root = root;
    this.parts = partsOf(root);
    this.player = new Player(this);
    this.list = new CueList(this);
    this.waveform = new Waveform(this);
    this.reading = new Reading(this);
    this.recording = new Recording(this);
    this.drawButtons = bindControls(this);
    storageListeners.add((work) => work === this.work && this.#drawHeading(work));
  }

  get cues() {
    return this.work?.document.cues ?? [];
  }

  /** @param {Cue} cue */
  limitsOf(cue) {
    const { options, language } = this.work?.entry.header ?? {};
    const written = options?.task === "translate" ? "en" : (cue.rest.language ?? language);
    return limits?.byLanguage[written] ?? limits?.byLanguage[""] ?? NO_LIMITS;
  }

  /** @param {Work | null} work */
  show(work, takeFocus = false) {
    this.work?.document.listeners.delete(this.#onChange);
    work?.document.listeners.add(this.#onChange);
    this.work = work;
    this.current = this.cues[0] ?? null;
    this.parts.empty.hidden = Boolean(work);
    this.parts.editor.hidden = !work;
    this.root.host.toggleAttribute("data-open", Boolean(work));
    for (const view of [this.recording, this.player, this.list, this.waveform]) view.reset();
    this.say("");
    this.draw();
    if (takeFocus) this.list.focusWhenShown();
    this.recording.load();
  }

  /** Makes an edit, or says why it cannot be made. @param {() => Change} command @param {string | null} group */
  edit(command, group = null) {
    try {
      const change = command();
      this.work?.document.edit(change, group);
      this.say("");
      return change;
    } catch (error) {
      if (!(error instanceof RefusedEdit)) throw error;
      this.say(error.message, true);
      this.draw();
      return null;
    }
  }

  /** @param {Cue | undefined | null} cue */
  select(cue) {
    if (!cue || cue.id === this.current?.id) return;
    this.current = cue;
    this.work?.document.endGroup();
    if (!this.player.isPlaying) this.player.seek(cue.start);
    this.draw();
  }

  /** Selects a cue and puts the caret in it. @param {Cue | undefined | null} cue @param {number} [from] @param {number} [to] */
  goTo(cue, from, to) {
    this.select(cue);
    this.reading.show(false);
    this.list.reveal();
    this.list.focus(from, to);
  }

  /** @param {string} text */
  say(text, isError = false) {
    write(this.parts.message, text);
    this.parts.message.classList.toggle("error", isError);
  }

  /** The server writes the formats. Without it there is JSON, which opens again, and the bare text. @param {string} format */
  saveCopy(format = "json") {
    if (!this.work) return;
    const stem = this.work.entry.name.replace(/\.[^.]*$/, "");
    if (format !== "txt") return saveBlob(new Blob([JSON.stringify(this.work.transcript)]), `${stem}.json`);
    const lines = this.cues.map((cue) => `${oneLine(linesOf(cue, this.labels.get(cue)).join("\n"))}\n`);
    saveBlob(new Blob(lines), `${stem}.txt`);
  }

  draw() {
    const { work, cues } = this;
    if (!work) return;
    this.labels = work.entry.header.labelled !== false && limits?.labels !== false ? labelsOf(cues) : new Map();
    this.#drawHeading(work);
    this.#drawSpeakers();
    this.drawButtons();
    for (const view of [this.list, this.waveform, this.player, this.reading, this.recording]) view.draw();
  }

  #onChange = () => {
    const { cues, current } = this;
    const nearest = () => cues.find((cue) => cue.end > (current?.start ?? 0)) ?? cues.at(-1) ?? null;
    this.current = cues.find((cue) => cue.id === current?.id) ?? nearest();
    this.draw();
  };

  /** @param {Work} work */
  #drawHeading(work) {
    const { title, facts, stored, warnings } = this.parts;
    const { header } = work.entry;
    const unsure = this.cues.reduce((count, cue) => count + doubtsIn(cue).length, 0);
    const spoken = header.language && LANGUAGES.of(header.language);
    const known = [
      work.isArriving && work.status,
      header.options?.task === "translate" ? `English${spoken ? `, from ${spoken}` : ""}` : spoken,
      header.duration && formatClock(header.duration * 1000),
      counted(this.cues.length, "cue"),
      unsure && `${unsure.toLocaleString("en")} unsure`,
      header.model,
    ];
    write(title, work.title);
    write(facts, known.filter(Boolean).join(" · "));
    write(stored, work.cannotStore ? "This browser cannot store it: download it" : work.isStored ? "Saved" : "Saving");
    stored.classList.toggle("error", work.cannotStore);
    write(warnings, (header.warnings ?? []).join("\n"));
    warnings.hidden = !warnings.textContent;
  }

  #drawSpeakers() {
    const names = speakersOf(this.cues);
    if (JSON.stringify(names) === this.#speakers) return;
    this.#speakers = JSON.stringify(names);
    for (const list of [this.parts.speaker, this.parts.speakers]) {
      list.replaceChildren(...names.map((value) => create("option", { value }, value)));
    }
  }
}
