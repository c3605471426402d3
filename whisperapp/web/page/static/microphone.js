// Every recording on the page, Gradio's too, is stored as it is made and shows in the bar above the tabs.
import { saveBlob, write } from "./dom.js";
import { formatClock } from "./model/times.js";
import { notify, report, statusParts } from "./status.js";
import { newEntry, writeMedia } from "./storage.js";
import { Work } from "./work.js";

const PART_MILLISECONDS = 1000; // At most this much is lost when the page is.

/** @type {Set<StoredRecorder>} */
const recorders = new Set();
/** The last recording that Gradio's recorder made. @type {Work | null} */
export let lastRecording = null;

export class StoredRecorder extends MediaRecorder {
  /** @type {Work | null} Set before `start` to record into work that already exists. */
  work = null;
  /** Milliseconds recorded. */
  length = 0;
  isDeviceLost = false;

  start() {
    super.start(PART_MILLISECONDS);
    if (!this.work) lastRecording = new Work(newEntry({ name: "", origin: "recording" }));
    const work = /** @type {Work} */ (this.work ?? lastRecording);
    const over = new AbortController();
    const { signal } = over;
    let last = performance.now();
    const count = () => {
      this.length += performance.now() - last;
      last = performance.now();
    };
    const timer = setInterval(() => {
      if (this.state === "recording") count();
      last = performance.now();
      show();
    }, 250);
    const onLost = () => {
      this.isDeviceLost = true;
      this.end();
    };
    const onStop = () => {
      clearInterval(timer);
      over.abort();
      this.end();
      const text = this.isDeviceLost ? "The microphone was lost. The recording up to then" : "The recording";
      const offer = { label: "Save the recording", run: () => saveRecording(work) };
      notify(`${text} is kept under Recent work.`, { isError: this.isDeviceLost, offer });
    };
    this.length = 0;
    this.isDeviceLost = false;
    this.addEventListener("dataavailable", ({ data }) => keep(work, data, this.length), { signal });
    this.addEventListener("stop", onStop, { signal });
    for (const track of this.stream.getTracks()) track.addEventListener("ended", onLost, { signal });
    navigator.locks?.request(work.entry.id, () => new Promise((release) => signal.addEventListener("abort", release)));
    recorders.add(this);
    notify("");
    show();
  }

  /** Switches the microphone off at once, whatever the server is doing. */
  end() {
    if (this.state !== "inactive") this.stop();
    for (const track of this.stream.getTracks()) track.stop();
    recorders.delete(this);
    show();
  }
}

/** Gradio's recorder keeps its sound in memory until the end, and tells nobody of it; this makes it one of ours. */
export function storeAllRecordings() {
  window.MediaRecorder = StoredRecorder;
  statusParts().stop.onclick = () => {
    for (const recorder of recorders) recorder.end();
  };
  addEventListener("beforeunload", (event) => recorders.size && event.preventDefault());
}

/** @param {Work} work */
export async function saveRecording(work) {
  const media = await work.localMedia();
  if (!media) throw new Error("this browser has no recording of it");
  saveBlob(media, work.entry.name);
}

/** @param {Work} work @param {Blob} part @param {number} length */
function keep(work, part, length) {
  if (!part.size) return;
  const { id, origin, header } = work.entry;
  const time = new Date(work.entry.changed).toLocaleString("sv").replaceAll(":", ".");
  const name =
    work.entry.name ||
    `${origin === "live" ? "Live" : "Recording"} ${time}.${part.type.match(/\/(\w+)/)?.[1] ?? "webm"}`;
  const media = work.entry.media ?? id;
  writeMedia(media, work.parts.push(part) - 1, part).catch(() =>
    report("this browser cannot store the recording: save it when you stop"),
  );
  work.update({ name, media, header: { ...header, duration: length / 1000 } });
}

function show() {
  const { microphone, recorded } = statusParts();
  const [recorder] = recorders;
  microphone.hidden = !recorder;
  write(recorded, recorder ? formatClock(recorder.length) : "");
  const title = `${recorder ? "● Recording · " : ""}${document.title.replace("● Recording · ", "")}`;
  if (document.title !== title) document.title = title;
}
