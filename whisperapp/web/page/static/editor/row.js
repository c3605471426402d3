// One cue in the list. Its text is typed in a transparent field that lies over a marked copy.
import { create, partsOf, write } from "../dom.js";
import { check } from "../model/checks.js";
import { setSpeaker, setText, setTimes } from "../model/commands.js";
import { unsureWords } from "../model/cue.js";
import { matchesIn } from "../model/search.js";
import { formatTime, parseTime } from "../model/times.js";
import { keyName } from "./keys.js";

/**
 * @import { Cue } from "../model/cue.js"
 * @import { Editor } from "./editor.js"
 * @typedef {"start" | "end" | "speaker"} Field
 */

/** @type {Field[]} These become an edit when they are entered or left. */
const FIELDS = ["start", "end", "speaker"];
/** @type {Record<string, number>} */
const NUDGES = { ArrowUp: 100, ArrowDown: -100, "Shift+ArrowUp": 10, "Shift+ArrowDown": -10 };

export class Row {
  #editor;
  /** @type {unknown[]} What the row was last drawn from. */ #drawn = [];
  /** @type {Partial<Record<Field, string>>} The fields' values in the document. */ #values = {};

  /** @param {Editor} editor @param {Cue} cue */
  constructor(editor, cue) {
    this.#editor = editor;
    this.cue = cue;
    /** @type {HTMLElement} */
    this.element = editor.parts.row.content.firstElementChild.cloneNode(true);
    this.parts = partsOf(this.element);
    const { text } = this.parts;
    text.value = cue.text;
    text.setSelectionRange(0, 0);
    text.oninput = () => editor.edit(() => setText(this.cue, text.value), this.#typing);
    text.onkeydown = (/** @type {KeyboardEvent} */ event) => this.#onTextKey(event);
    for (const name of FIELDS) {
      this.parts[name].onblur = () => this.commit();
      this.parts[name].onkeydown = (/** @type {KeyboardEvent} */ event) => this.#onFieldKey(name, event);
    }
    this.element.addEventListener("focusin", () => editor.select(this.cue));
    this.element.onclick = ({ target }) => target instanceof HTMLInputElement || text.focus();
  }

  get #typing() {
    return `typing in ${this.cue.id}`;
  }

  remove() {
    this.#values = {}; // Removing it takes the focus away, which must not edit a cue that has gone.
    this.element.remove();
  }

  /** Whatever comes of it, the fields then show what the document holds. */
  commit() {
    for (const name of FIELDS) {
      const [typed, held] = [this.parts[name].value, this.#values[name]];
      if (held === undefined || typed === held) continue;
      this.parts[name].value = held;
      const time = parseTime(typed);
      if (name === "speaker") this.#editor.edit(() => setSpeaker([this.cue], typed));
      else if (time === null) this.#editor.say(`“${typed}” is not a time. Write one as 01:02.5 or 62.5.`, true);
      else if (time !== this.cue[name]) this.#setTime(name, time);
    }
  }

  /** @param {Cue} cue @param {number} index */
  draw(cue, index) {
    const { cues, current, labels, query, player } = this.#editor;
    const { parts, element } = this;
    const [next, label, limits] = [cues[index + 1], labels.get(cue) ?? "", this.#editor.limitsOf(cue)];
    const isCurrent = cue === current;
    element.classList.toggle("playing", player.isPlaying && cue.start <= player.time && player.time < cue.end);
    const inputs = [
      cue,
      index,
      next?.start,
      label,
      limits,
      query,
      isCurrent,
      query && isCurrent && parts.text.selectionStart,
    ];
    if (inputs.every((input, place) => input === this.#drawn[place])) return;
    this.#drawn = inputs;
    this.cue = cue;
    this.#drawFields(cue, isCurrent);
    parts.text.ariaLabel = `Cue ${index + 1}`;
    element.ariaCurrent = String(isCurrent);
    write(parts.number, String(index + 1));
    const { lengths, speed, problems } = check(cue, next, label, limits);
    const measure = (/** @type {number} */ length) =>
      create("span", { className: length > limits.width ? "over" : "" }, String(length));
    parts.lengths.replaceChildren(...lengths.map(measure));
    write(parts.speed, `${speed.toFixed(1)}/s`);
    parts.speed.classList.toggle("over", speed > limits.speed);
    parts.speaker.classList.toggle("label", Boolean(label));
    write(parts.problems, problems.join(" · "));
    const isChosen = (/** @type {number} */ from) => isCurrent && from === parts.text.selectionStart;
    const marks = [
      ...unsureWords(cue).map((word) => ({ ...word, name: "unsure" })),
      ...matchesIn(cue, query).map((match) => ({ ...match, name: isChosen(match.from) ? "match chosen" : "match" })),
    ];
    parts.marks.replaceChildren(...marked(cue.text, marks), "\u200b"); // An empty last line needs a height too.
  }

  /** @param {Cue} cue @param {boolean} isCurrent */
  #drawFields(cue, isCurrent) {
    const { parts } = this;
    const values = { start: formatTime(cue.start), end: formatTime(cue.end), speaker: cue.speaker ?? "" };
    for (const name of FIELDS) if (values[name] !== this.#values[name]) parts[name].value = values[name];
    this.#values = values;
    for (const name of [...FIELDS, "text"]) parts[name].tabIndex = isCurrent ? 0 : -1; // Tab passes the list in one row.
    const old = parts.text.value;
    if (old === cue.text) return;
    let same = 0; // The caret goes to the end of what changed.
    while (same < Math.min(old.length, cue.text.length) && old.at(-1 - same) === cue.text.at(-1 - same)) same++;
    parts.text.value = cue.text;
    parts.text.setSelectionRange(cue.text.length - same, cue.text.length - same);
  }

  /** @param {"start" | "end"} name @param {number} time */
  #setTime(name, time) {
    const [start, end] = name === "start" ? [time, this.cue.end] : [this.cue.start, time];
    if (this.#editor.edit(() => setTimes(this.cue, start, end))) this.#editor.list.reveal();
  }

  /** @param {KeyboardEvent} event */
  #onTextKey(event) {
    const [editor, key] = [this.#editor, keyName(event)];
    if (key === "Escape" && editor.work?.document.group === this.#typing) editor.work.document.undo();
    if (key !== "Enter") return;
    event.preventDefault();
    editor.work?.document.endGroup();
    editor.goTo(editor.cues[editor.cues.indexOf(this.cue) + 1]);
  }

  /** @param {Field} name @param {KeyboardEvent} event */
  #onFieldKey(name, event) {
    const [field, key] = [this.parts[name], keyName(event)];
    if (key === "Escape" || (key === "Ctrl+Z" && field.value !== this.#values[name])) {
      field.value = this.#values[name];
    } else if (key === "Enter") {
      this.commit();
    } else if (name !== "speaker" && key in NUDGES) {
      this.commit();
      this.#setTime(name, this.cue[name] + NUDGES[key]);
    } else return;
    event.preventDefault();
  }
}

/** The text in pieces, each with the names of the marks on it. @param {string} text @param {{ from: number, to: number, name: string }[]} marks */
function marked(text, marks) {
  const edges = [...new Set([0, ...marks.flatMap(({ from, to }) => [from, to]), text.length])].sort((a, b) => a - b);
  return edges.slice(1).map((to, place) => {
    const from = edges[place];
    const className = marks.flatMap((mark) => (mark.from <= from && to <= mark.to ? mark.name : [])).join(" ");
    return className ? create("mark", { className }, text.slice(from, to)) : text.slice(from, to);
  });
}
