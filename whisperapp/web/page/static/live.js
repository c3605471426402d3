// The Live tab. Sound goes up a block at a time, and is kept until its words have settled, so that after any failure
// a new session on the server can take over from the last settled word.
import { find, partsOf, sleep, write } from "./dom.js";
import { StoredRecorder } from "./microphone.js";
import { withTimes } from "./model/cue.js";
import { cueOf, headerOf } from "./model/transcript.js";
import { call } from "./server.js";
import { notify } from "./status.js";
import { newEntry } from "./storage.js";
import { Work } from "./work.js";

/** @import { Cue } from "./model/cue.js" */

const BLOCK_MILLISECONDS = 250;
const LONGEST_BLOCK = 20; // Seconds.
const LONGEST_UNSETTLED = 30; // Seconds. Sound that gave no words for this long is silence.

/** @type {Captioning | null} */
let current = null;
let isStarting = false;

const parts = () => partsOf(find("#captions"));
export const lastLive = () => current?.work ?? null;
/** @param {Work} work */
export const isBeingCaptioned = (work) => work === lastLive() && find("#live-tab").dataset.state !== "over";

/** @param {object} options The controls' values. */
export async function toggleLive(options) {
  if (current && current.recorder.state !== "inactive") return current.recorder.end();
  if (isStarting) return;
  if (!navigator.mediaDevices) throw new Error("browsers offer the microphone only on localhost or over HTTPS");
  isStarting = true;
  const context = new AudioContext();
  try {
    write(parts().state, "Loading the model");
    const session = await call("start_live", { options });
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
      throw new Error(`the microphone is not available: ${error.message}`);
    });
    current = new Captioning(stream, context, options, session);
  } catch (error) {
    context.close();
    write(parts().state, "");
    throw error;
  } finally {
    isStarting = false;
  }
  await current.run();
}

class Captioning {
  /** @type {Int16Array[]} */ #blocks = [];
  #first = 0; // The position of the first block's first sample. Positions count samples since the start.
  #heard = 0;
  #sent = 0;
  #sessionStart = 0;
  /** @type {Cue[]} */ #tentative = [];
  #settledUntil = 0; // Milliseconds.
  #rate;
  #options;
  /** @type {string | null} */ #token;

  /** @param {MediaStream} stream @param {AudioContext} context @param {object} options @param {any} session */
  constructor(stream, context, options, session) {
    this.#rate = context.sampleRate;
    this.#options = options;
    this.#token = session.token;
    this.work = new Work(
      newEntry({ name: "", note: session.note, origin: "live", header: headerOf(session.transcript) }),
    );
    const node = new AudioWorkletNode(context, "capture", {
      numberOfOutputs: 0,
      channelCount: 1,
      channelCountMode: "explicit",
    });
    node.port.onmessage = ({ data }) => {
      if (this.#isOver) return;
      this.#blocks.push(data);
      this.#heard += data.length;
    };
    context.createMediaStreamSource(stream).connect(node);
    this.recorder = new StoredRecorder(stream);
    this.recorder.work = this.work;
    this.recorder.addEventListener("stop", () => {
      context.close();
      this.#show("Finishing");
    });
    this.recorder.start();
    parts().settled.replaceChildren();
    this.#show("Listening");
  }

  get #isOver() {
    return this.recorder.state === "inactive";
  }

  async run() {
    try {
      for (let isLast = false; !isLast;) {
        const [pause, wasOver] = [sleep(BLOCK_MILLISECONDS), this.#isOver];
        try {
          isLast = await this.#send();
          if (!this.#isOver) this.#show("Listening");
        } catch (error) {
          if (wasOver && !this.#token) throw error;
          this.#token = null;
          if (!this.#isOver)
            this.#show(`Still recording, and captions will catch up: ${/** @type {Error} */ (error).message}`);
          await sleep(1000);
        }
        await pause;
      }
      await navigator.locks.request(this.work.entry.id, () => {});
    } catch (error) {
      this.recorder.end();
      const reason = /** @type {Error} */ (error).message;
      const warnings = [
        "The captions end before the recording does. Transcribe it again from Recent work for all of it.",
      ];
      await this.work.update({ header: { ...this.work.entry.header, warnings } });
      await navigator.locks.request(this.work.entry.id, () => {});
      const offer = { label: "Open them", run: () => find("#live-open").click() };
      notify(`Captions ended early: ${reason}. The words so far and the whole recording are kept.`, {
        isError: true,
        offer,
      });
    } finally {
      this.#show("");
    }
  }

  /** Sends the next block, and tells whether it was the last. */
  async #send() {
    if (!this.#token) {
      this.#token = (await call("start_live", { options: this.#options })).token;
      this.#sent = this.#first;
      this.#sessionStart = this.#first;
    }
    const [block, end] = this.#nextBlock();
    const last = this.#isOver && end === this.#heard;
    const reply = await call("feed_live", { token: this.#token, samples: await base64(block), rate: this.#rate, last });
    this.#sent = end;
    this.#take(reply);
    const needed = Math.max((this.#settledUntil * this.#rate) / 1000, end - LONGEST_UNSETTLED * this.#rate);
    let count = 0;
    while (count < this.#blocks.length && this.#first + this.#blocks[count].length <= Math.min(needed, end)) {
      this.#first += this.#blocks[count++].length;
    }
    this.#blocks.splice(0, count);
    return last;
  }

  /** @returns {[Blob, number]} */
  #nextBlock() {
    const chosen = [];
    let position = this.#first;
    for (const block of this.#blocks) {
      if (position >= this.#sent + LONGEST_BLOCK * this.#rate) break;
      if (position >= this.#sent) chosen.push(block);
      position += block.length;
    }
    return [new Blob(/** @type {BlobPart[]} */ (chosen)), position];
  }

  /** Words that have not settled are stored too, in a cue that says so. @param {any} reply */
  #take({ settled, tentative }) {
    const { document, entry } = this.work;
    const [offset, now] = [this.#sessionStart, this.#sent].map((position) =>
      Math.round((1000 * position) / this.#rate),
    );
    const added = this.work
      .cuesOf({ segments: settled })
      .map((cue) => withTimes(cue, cue.start + offset, cue.end + offset));
    const removed = this.#tentative;
    this.#settledUntil = added.at(-1)?.end ?? this.#settledUntil;
    const guess = {
      start: Math.max(this.#settledUntil, now - 3000) / 1000,
      end: now / 1000,
      text: tentative,
      doubts: ["not settled"],
    };
    this.#tentative = tentative.trim() ? [cueOf(guess, document.newId())] : [];
    entry.header.language ??= settled[0]?.language;
    if (removed.length || added.length || tentative)
      document.receive({ removed, added: [...added, ...this.#tentative] });
    if (current !== this) return;
    const { text, settled: shown, tentative: unsettled } = parts();
    const isFollowing = text.scrollHeight - text.scrollTop - text.clientHeight < 60;
    shown.append(...settled.map((/** @type {any} */ segment) => segment.text));
    write(unsettled, tentative);
    if (isFollowing) text.scrollTop = text.scrollHeight;
  }

  /** @param {string} state */
  #show(state) {
    if (current && current !== this && this.#isOver) return;
    write(parts().state, state);
    write(find("#live-toggle"), this.#isOver ? "Start listening" : "Stop");
    find("#live-tab").dataset.state = this.#isOver ? (state ? "finishing" : "over") : "listening";
  }
}

/** @param {Blob} blob @returns {Promise<string>} */
function base64(blob) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.readAsDataURL(blob);
  });
}
