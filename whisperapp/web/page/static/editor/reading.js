// The reading view: the paragraphs that a text or a Word file will hold.
import { create, oneAtATime } from "../dom.js";
import { formatClock, milliseconds } from "../model/times.js";
import { call } from "../server.js";

/** @import { Editor } from "./editor.js" */

export class Reading {
  isShown = false;
  #editor;
  /** @type {unknown} */ #drawn;
  /** @type {number[]} */ #starts = [];

  /** @param {Editor} editor */
  constructor(editor) {
    this.#editor = editor;
    editor.parts.showCues.onclick = () => this.show(false);
    editor.parts.showReading.onclick = () => this.show(true);
  }

  /** @param {boolean} isShown */
  show(isShown) {
    const { reading, cuesView, showCues, showReading } = this.#editor.parts;
    if (isShown === this.isShown) return;
    this.isShown = isShown;
    [reading.hidden, cuesView.hidden] = [!isShown, isShown];
    [showReading.ariaPressed, showCues.ariaPressed] = [String(isShown), String(!isShown)];
    this.#editor.draw();
  }

  draw() {
    if (!this.isShown || this.#editor.cues === this.#drawn) return;
    this.#drawn = this.#editor.cues;
    this.#load();
  }

  /** @param {number} time */
  setTime(time) {
    if (!this.isShown) return;
    const { reading } = this.#editor.parts;
    const playing = reading.children[this.#starts.findLastIndex((start) => start <= time)];
    if (playing?.classList.contains("playing")) return;
    reading.querySelector(".playing")?.classList.remove("playing");
    playing?.classList.add("playing");
  }

  #load = oneAtATime(async () => {
    const { work, parts } = this.#editor;
    try {
      /** @type {{ start: number, speaker: string | null, text: string }[]} */
      const paragraphs = await call("paragraphs", { work: work?.forDownload });
      this.#starts = paragraphs.map(({ start }) => milliseconds(start));
      parts.reading.replaceChildren(
        ...paragraphs.map(({ speaker, text }, index) => this.#paragraph(this.#starts[index], speaker, text)),
      );
    } catch (error) {
      this.#drawn = null;
      parts.reading.replaceChildren(
        create("p", {}, `The paragraphs cannot be made: ${/** @type {Error} */ (error).message}.`),
      );
    }
  });

  /** @param {number} start @param {string | null} speaker @param {string} text */
  #paragraph(start, speaker, text) {
    const { player } = this.#editor;
    const onclick = () => {
      player.seek(start);
      if (!player.isPlaying) player.toggle();
    };
    const heading = create(
      "header",
      {},
      create("button", { onclick, title: "Play from here" }, formatClock(start)),
      speaker ?? "",
    );
    return create("article", {}, heading, create("p", { dir: "auto" }, text));
  }
}
