// Fetches the open work's recording for the player, and its peaks for the waveform.
import { call, fileUrl, Unreachable } from "../server.js";

/** @import { Editor } from "./editor.js" */

export class Recording {
  exists = false;
  #editor;
  #startDecoding = () => {};

  /** @param {Editor} editor */
  constructor(editor) {
    this.#editor = editor;
    for (const type of ["click", "keydown", "play"])
      editor.root.addEventListener(type, () => this.#startDecoding(), true);
  }

  reset() {
    this.exists = false;
    this.#startDecoding();
  }

  draw() {
    if (!this.#editor.work?.isArriving) this.#startDecoding();
  }

  /** Plays this browser's copy, if it has one, until the server has said how best to play the recording. */
  async load(mustConvert = false) {
    const { work, player, waveform } = this.#editor;
    const isClosed = () => this.#editor.work !== work;
    if (!work || (waveform.hasPeaks && !mustConvert)) return;
    try {
      const media = await work.localMedia();
      if (isClosed()) return;
      this.exists = Boolean(media || work.entry.job);
      if (media && !mustConvert) player.load({ recording: URL.createObjectURL(media) });
      const job = await work.recordingJob();
      if (isClosed()) return;
      this.exists = Boolean(job);
      if (!job) return player.explain("No recording. Drop its video or sound here to hear it.");
      const playback = await call("playback", { job });
      if (isClosed()) return;
      const converts = mustConvert || !playback.plays_as_it_is;
      if (!converts) player.load({ recording: fileUrl(playback.recording) });
      if (work.isArriving)
        await this.#untilNeeded(converts && !media ? "The sound and its waveform come" : "The waveform comes");
      if (isClosed()) return;
      if (converts && !media) player.explain("Converting the sound…");
      const { sound, peaks, peak_rate: rate } = await call("decode", { job, with_sound: converts });
      const values = await (await fetch(fileUrl(peaks))).arrayBuffer();
      if (isClosed()) return;
      const picture = playback.has_picture ? fileUrl(playback.recording) : undefined;
      if (converts) player.load({ recording: picture, sound: fileUrl(sound) });
      waveform.setPeaks(new Uint8Array(values), rate);
    } catch (error) {
      if (!isClosed() && !(error instanceof Unreachable)) player.explain(/** @type {Error} */ (error).message);
    }
  }

  /** Decoding the whole recording would slow its run, so it waits for the end or for the user. @param {string} what */
  async #untilNeeded(what) {
    const { dataset } = this.#editor.parts.waveform;
    dataset.note = `${what} when the run ends, or when you start to edit.`;
    await new Promise((resolve) => {
      this.#startDecoding = () => resolve(null);
    });
    delete dataset.note;
  }
}
