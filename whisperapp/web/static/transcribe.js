// The Transcribe tab. Segments go to the Review tab as they arrive, and can be edited there at once.
import { clock, holdPage, onFiles, partsOf } from "./common.js";
import { hideJob, notify, reporting, showJob, showProgress } from "./header.js";
import { record } from "./microphone.js";
import { openSaved, review } from "./review.js";
import { transcribe } from "./server.js";
import { settings } from "./settings.js";
import { Work } from "./work.js";

let parts, maxMegabytes, file, job, recording, unusedRecording;

export function mount(element, facts) {
  parts = partsOf(element);
  maxMegabytes = facts.max_upload_mb;
  parts.hint.textContent = `Any common format, up to ${maxMegabytes.toLocaleString("en")} MB`;
  onFiles(parts.chooser, reporting(take));
  parts.start.onclick = reporting(run);
  parts.record.onclick = reporting(() => (recording ? stopRecording() : mayReplace() && startRecording()));
  holdPage(() => job || recording || unusedRecording);
}

async function take([chosen]) {
  if (/\.json$/i.test(chosen.name)) await openSaved(chosen);
  else if (mayReplace()) choose(chosen);
}

function mayReplace() {
  if (unusedRecording && !confirm("Your recording has not been transcribed. Replace it?")) return false;
  unusedRecording = null;
  return true;
}

function choose(chosen) {
  file = chosen;
  const size = file.size < 1e6 ? `${Math.ceil(file.size / 1e3)} kB` : `${(file.size / 1e6).toFixed(1)} MB`;
  parts.name.textContent = file.name;
  parts.hint.textContent = `${size} · drop or choose another to replace it`;
  parts.zone.classList.add("filled");
  updateButtons();
  parts.start.focus();
}

function updateButtons() {
  parts.start.disabled = Boolean(!file || job || recording);
  parts.record.classList.toggle("recording", Boolean(recording));
}

async function startRecording() {
  parts.record.disabled = true;
  recording = await record().finally(() => (parts.record.disabled = false));
  recording.start();
  const began = Date.now();
  const tick = () => (parts.record.textContent = `Stop recording · ${clock((Date.now() - began) / 1000)}`);
  recording.timer = setInterval(tick, 250);
  tick();
  updateButtons();
  parts.record.focus();
}

async function stopRecording() {
  const stopped = recording;
  recording = null;
  clearInterval(stopped.timer);
  parts.record.textContent = "Record";
  choose((unusedRecording = await stopped.stop()));
}

async function run() {
  const media = file;
  let work;
  const onTranscript = (transcript) => {
    if (work) work.extend(transcript);
    else review((work = new Work({ name: media.name, transcript, media })));
    if (media === unusedRecording) unusedRecording = null;
  };
  job = new AbortController();
  notify("");
  showJob(media.name, () => job.abort());
  updateButtons();
  try {
    const { options } = await settings();
    await transcribe(media, options, { maxMegabytes, signal: job.signal, onProgress: showProgress, onTranscript });
    if (!work.segments.length) notify("No speech was found in this recording.");
  } catch (error) {
    if (job.signal.aborted) notify(work ? "Cancelled. What was ready is kept under Review." : "Cancelled.");
    else notify(`Could not transcribe \u2068${media.name}\u2069: ${error.message}`, "error");
  } finally {
    job = null;
    hideJob();
    updateButtons();
  }
}
