// The player, with the cues over it. Where the browser cannot play a video's sound, a converted copy plays beside it.
import { create, write } from "../dom.js";
import { linesOf } from "../model/checks.js";
import { milliseconds } from "../model/times.js";

/**
 * @import { Cue } from "../model/cue.js"
 * @import { Editor } from "./editor.js"
 * @typedef {{ recording?: string, sound?: string }} Sources With both, the recording gives only the picture.
 */

const RATES = [0.5, 0.75, 1, 1.25, 1.5, 2, 3];
const MOST_DRIFT = 0.2; // Seconds between the picture and a separate sound.

export class Player {
  #editor;
  /** @type {HTMLVideoElement} */ #video;
  #sound = create("audio", { hidden: true });
  /** @type {Sources} */ #sources = {};
  #stopAt = Infinity;
  #frame = 0;
  /** @type {Cue | undefined} */ #followed;

  /** @param {Editor} editor */
  constructor(editor) {
    const { video, rate, screen } = editor.parts;
    this.#editor = editor;
    this.#video = video;
    screen.append(this.#sound);
    rate.append(
      ...RATES.map((value) => create("option", { value: String(value), selected: value === 1 }, `${value}×`)),
    );
    rate.onchange = () => this.stepRate(0);
    video.onerror = () => this.#useFallback();
    video.onloadedmetadata = () => {
      screen.classList.toggle("sound-only", !video.videoHeight);
      video.controls = true;
    };
    video.onpause = () => {
      if (video.paused) this.#stopAt = Infinity;
    };
    for (const type of ["play", "pause", "seeking", "timeupdate", "ratechange", "volumechange"]) {
      video.addEventListener(type, () => this.#onTime());
    }
  }

  get time() {
    return milliseconds(this.#video.currentTime);
  }

  get isPlaying() {
    return !this.#video.paused;
  }

  reset() {
    this.load({});
    this.#video.currentTime = 0;
    this.#editor.parts.screen.classList.add("sound-only");
  }

  /** @param {Sources} sources */
  load({ recording, sound }) {
    const [video, time, wasPlaying] = [this.#video, this.#video.currentTime, this.isPlaying];
    this.#sources = { recording, sound };
    video.controls = false; // Until it has loaded: their spinner would turn for seconds, on the model's cores.
    setSource(video, recording ?? sound);
    setSource(this.#sound, recording && sound);
    video.currentTime = time;
    video.muted = Boolean(recording && sound); // Its own track may be another one than was transcribed.
    video.hidden = !video.src;
    this.explain("");
    if (wasPlaying && video.src) this.#play();
  }

  /** Says why there is nothing to hear. @param {string} text */
  explain(text) {
    write(this.#editor.parts.noRecording, text);
    this.#editor.parts.noRecording.hidden = !text;
  }

  /** @param {number} time */
  seek(time) {
    this.#stopAt = Infinity;
    this.#video.currentTime = Math.max(time, 0) / 1000;
    this.#onTime(); // With no recording, the browser fires nothing.
  }

  /** Pauses, or else plays: one cue, or on from the playhead. @param {Cue} [cue] */
  toggle(cue) {
    if (this.isPlaying) return this.#video.pause();
    if (cue) this.seek(cue.start);
    this.#stopAt = cue?.end ?? Infinity;
    if (this.#video.src) this.#play();
    else this.#editor.say("There is no recording to play.", true);
  }

  /** @param {number} step */
  stepRate(step) {
    const { rate } = this.#editor.parts;
    rate.selectedIndex = Math.min(Math.max(rate.selectedIndex + step, 0), RATES.length - 1);
    this.#video.defaultPlaybackRate = Number(rate.value);
    this.#video.playbackRate = Number(rate.value);
  }

  draw() {
    const { cues, labels, parts, list } = this.#editor;
    const time = this.time;
    const shown = cues.filter((cue) => cue.start <= time && time < cue.end);
    write(parts.subtitle, shown.flatMap((cue) => linesOf(cue, labels.get(cue))).join("\n"));
    const playing = this.isPlaying ? shown.at(-1) : undefined;
    if (playing === this.#followed) return;
    this.#followed = playing;
    if (playing && !list.hasFocus) list.reveal(playing);
    list.draw();
  }

  #play() {
    this.#video.play().catch(() => {}); // A pause came first, or the error has its own event.
  }

  #useFallback() {
    const { recording, sound } = this.#sources;
    this.explain("The recording cannot be played.");
    if (recording && sound) this.load({ sound });
    else if (recording) this.#editor.recording.load(true);
  }

  #onTime() {
    const video = this.#video;
    if (this.time >= this.#stopAt) {
      video.pause();
      video.currentTime = this.#stopAt / 1000;
      this.#stopAt = Infinity;
    }
    if (this.#sound.src) follow(this.#sound, video);
    this.draw();
    this.#editor.waveform.setTime(this.time);
    this.#editor.reading.setTime(this.time);
    cancelAnimationFrame(this.#frame);
    if (this.isPlaying) this.#frame = requestAnimationFrame(() => this.#onTime());
  }
}

/** @param {HTMLMediaElement} media @param {string | undefined} source */
function setSource(media, source) {
  if (media.src.startsWith("blob:")) URL.revokeObjectURL(media.src);
  if (source) media.src = source;
  else media.removeAttribute("src");
  media.load();
}

/** @param {HTMLAudioElement} sound @param {HTMLVideoElement} video */
function follow(sound, video) {
  Object.assign(sound, { playbackRate: video.playbackRate, volume: video.volume });
  const drift = Math.abs(sound.currentTime - video.currentTime);
  if (!sound.seeking && drift > (video.paused ? 0.001 : MOST_DRIFT)) sound.currentTime = video.currentTime;
  if (video.paused) sound.pause();
  else if (sound.paused && !sound.ended) sound.play().catch(() => {});
}
