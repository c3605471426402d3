// The waveform, drawn by wavesurfer.js from peaks that the server computes. Each cue in sight is a region to drag.
import { create } from "../dom.js";
import { setTimes } from "../model/commands.js";
import { oneLine } from "../model/cue.js";
import { milliseconds } from "../model/times.js";
import { keyName } from "./keys.js";

/**
 * @import WaveSurfer from "wavesurfer.js"
 * @import { Region } from "wavesurfer.js/plugins/regions"
 * @import { Cue } from "../model/cue.js"
 * @import { Editor } from "./editor.js"
 */

/** @param {string} name */
const library = async (name) => (await import(new URL(`../vendor/${name}.esm.js`, import.meta.url).href)).default;
/** @type {[typeof WaveSurfer, typeof import("wavesurfer.js/plugins/regions").default]} */
const [Surfer, Regions] = await Promise.all([library("wavesurfer"), library("regions")]);

/** @type {Record<string, number>} Milliseconds. */
const SEEKS = { ArrowLeft: -1000, ArrowRight: 1000, "Shift+ArrowLeft": -100, "Shift+ArrowRight": 100 };

export class Waveform {
  hasPeaks = false;
  #editor;
  #surfer;
  #regions = Regions.create();
  /** @type {Map<number, { region: Region, cue: Cue, isCurrent: boolean }>} */ #shown = new Map();
  #length = 0; // Milliseconds.

  /** @param {Editor} editor */
  constructor(editor) {
    const { waveform: container, zoom } = editor.parts;
    const colours = { waveColor: "#8b9bb1", progressColor: "#8b9bb1", cursorColor: "#f43f5e" }; // For light and dark.
    this.#editor = editor;
    this.#surfer = Surfer.create({
      container,
      height: 92,
      barHeight: 0.62,
      cursorWidth: 2,
      minPxPerSec: zoom.valueAsNumber,
      ...colours,
    });
    this.#surfer.registerPlugin(this.#regions);
    this.#surfer.on("interaction", (seconds) => editor.player.seek(milliseconds(seconds)));
    for (const event of /** @type {const} */ (["scroll", "redrawcomplete"]))
      this.#surfer.on(event, () => this.#drawRegions());
    this.#regions.on("region-clicked", (region) => this.#select(region));
    this.#regions.on("region-updated", (region, side) => this.#onDragged(region, side));
    zoom.oninput = () => this.#length && this.#surfer.zoom(zoom.valueAsNumber);
    container.onkeydown = (/** @type {KeyboardEvent} */ event) => this.#onKey(event);
  }

  reset() {
    this.hasPeaks = false;
    this.#length = 0;
    this.#surfer.setScroll(0);
  }

  /** @param {Uint8Array} peaks @param {number} rate Peaks a second. */
  setPeaks(peaks, rate) {
    const loudest = peaks.reduce((most, peak) => Math.max(most, peak), 1);
    this.hasPeaks = true;
    this.#load(
      new Float32Array(peaks).map((peak) => peak / loudest),
      milliseconds(peaks.length / rate),
    );
  }

  /** @param {number} time */
  setTime(time) {
    if (this.#length) this.#surfer.setTime(Math.min(time, this.#length) / 1000);
  }

  draw() {
    const { cues, work } = this.#editor;
    // Until there are peaks, a flat line is long enough to hold the cues.
    const end = Math.max(milliseconds(work?.entry.header.duration ?? 0), cues.at(-1)?.end ?? 0, 1);
    if (!this.hasPeaks && end > this.#length) this.#load(new Float32Array(2), end + 10_000);
    else this.#drawRegions();
  }

  /** @param {Float32Array} peaks @param {number} length */
  async #load(peaks, length) {
    const { dataset } = this.#editor.parts.waveform;
    const { hasPeaks } = this;
    dataset.peaks = "false";
    this.#length = length;
    this.#regions.clearRegions();
    this.#shown.clear();
    await this.#surfer.load("", [peaks], length / 1000).catch(() => {}); // A later load has taken over.
    this.setTime(this.#editor.player.time);
    dataset.peaks = String(hasPeaks);
  }

  #drawRegions() {
    const { cues, current } = this.#editor;
    const [surfer, width] = [this.#surfer, this.#surfer.getWrapper().clientWidth];
    if (!width || milliseconds(surfer.getDuration()) !== this.#length) return;
    const [from, to] = [-0.5, 1.5].map(
      (share) => (this.#length * (surfer.getScroll() + share * surfer.getWidth())) / width,
    );
    const near = new Map(
      cues.filter((cue) => cue.end > from && cue.start < Math.min(to, this.#length)).map((cue) => [cue.id, cue]),
    );
    for (const [id, { region }] of this.#shown) {
      if (near.has(id)) continue;
      region.remove();
      this.#shown.delete(id);
    }
    for (const cue of near.values()) {
      const [shown, isCurrent] = [this.#shown.get(cue.id), cue === current];
      if (shown?.cue === cue && shown.isCurrent === isCurrent) continue;
      const look = {
        start: cue.start / 1000,
        end: cue.end / 1000,
        color: `rgb(20 184 166 / ${isCurrent ? 0.34 : 0.12})`,
        content: create("span", { dir: "auto" }, oneLine(cue.text)),
      };
      shown?.region.setOptions(look);
      const region =
        shown?.region ??
        this.#regions.addRegion({ id: `cue${cue.id}`, minLength: 0.02, avoidOverlapping: false, ...look });
      this.#shown.set(cue.id, { region, cue, isCurrent });
    }
  }

  /** @param {Region} region */
  #cueOf(region) {
    return this.#editor.cues.find((cue) => region.id === `cue${cue.id}`);
  }

  /** @param {Region} region */
  #select(region) {
    this.#editor.current = this.#cueOf(region) ?? this.#editor.current; // Not `select`, which would move the playhead.
    this.#editor.draw();
    this.#editor.list.reveal();
  }

  /** Only the edge that was dragged moves; with no side, the cue keeps its length. @param {Region} region @param {string} [side] */
  #onDragged(region, side) {
    const cue = this.#cueOf(region);
    if (!cue) return;
    const start = side === "end" ? cue.start : milliseconds(region.start);
    const end = side === "end" ? milliseconds(region.end) : side ? cue.end : start + cue.end - cue.start;
    region.setOptions({ start: cue.start / 1000, end: cue.end / 1000 });
    if (start !== cue.start || end !== cue.end) this.#editor.edit(() => setTimes(cue, start, end));
    this.#select(region);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const [{ player }, key] = [this.#editor, keyName(event)];
    if (key in SEEKS) player.seek(player.time + SEEKS[key]);
    else if (key === "Home" || key === "End") player.seek(key === "End" ? this.#length : 0);
    else if (key === " ") player.toggle();
    else return;
    event.preventDefault();
  }
}
