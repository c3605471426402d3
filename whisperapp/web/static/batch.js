// The Batch tab: a status for each file, and one zip that carries any edits made under Review.
import { counted, create, holdPage, onFiles, partsOf, save } from "./common.js";
import { notify, reporting } from "./header.js";
import { review } from "./review.js";
import { post, transcribe } from "./server.js";
import { settings } from "./settings.js";
import { Work, hasDoubt } from "./work.js";

const AT_ONCE = 3; // These share the model's batches. A browser opens six connections, and other tabs need some.
const RETRY_MILLISECONDS = 2000;

let parts, maxMegabytes, job;
let entries = []; // Each is { file, row, state, work }; the states are waiting, running, done and failed.

const inState = (...states) => entries.filter((entry) => states.includes(entry.state));
const hasUnsavedResults = () => inState("done").some(({ work }) => work.wouldBeLost);

export function mount(element, facts) {
  parts = partsOf(element);
  maxMegabytes = facts.max_upload_mb;
  parts.hint.textContent = `Up to ${maxMegabytes.toLocaleString("en")} MB each`;
  for (const value of facts.formats) {
    const box = create("input", { type: "checkbox", value, checked: value === "srt", onchange: showSummary });
    parts.formats.append(create("label", { className: "check" }, box, value.toUpperCase()));
  }
  onFiles(parts.chooser, (files) => files.forEach(add));
  parts.start.onclick = reporting(run);
  parts.cancel.onclick = () => job.abort();
  parts.clear.onclick = clear;
  parts.download.onclick = reporting(download);
  holdPage(() => job || hasUnsavedResults());
  showSummary();
}

function add(file) {
  const entry = { file, row: create("li") };
  const button = create("button", { onclick: () => review(entry.work) }, "Review");
  entry.row.append(create("bdi", {}, file.name), create("span"), create("progress", { ariaLabel: "Progress" }), button);
  parts.files.append(entry.row);
  entries.push(entry);
  setState(entry, "waiting", { status: "Waiting" });
}

function setState(entry, state, { status, share = 0 }) {
  entry.state = entry.row.dataset.state = state;
  entry.row.querySelector("span").textContent = status;
  entry.row.querySelector("progress").value = share;
  showSummary();
}

const chosenFormats = () => [...parts.formats.querySelectorAll(":checked")].map((box) => box.value);

function showSummary() {
  const done = inState("done").length, failed = inState("failed").length;
  const summary = `${done} of ${counted(entries.length, "file")} done${failed ? `, ${failed} failed` : ""}`;
  if (parts.summary.textContent !== summary) parts.summary.textContent = entries.length ? summary : "";
  parts.start.disabled = Boolean(job) || done === entries.length;
  parts.zone.classList.toggle("compact", entries.length > 0);
  parts.cancel.hidden = !job;
  parts.clear.hidden = Boolean(job) || !entries.length;
  parts.download.disabled = !done || !chosenFormats().length;
}

async function run() {
  job = new AbortController();
  notify("");
  for (const entry of inState("waiting", "failed")) setState(entry, "waiting", { status: "Waiting" });
  const { options } = await settings();
  const worker = async () => {
    for (let entry; !job.signal.aborted && (entry = inState("waiting")[0]); ) await runOne(entry, options);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
  job = null;
  showSummary();
}

async function runOne(entry, options) {
  const work = new Work({ name: entry.file.name, media: entry.file, transcript: { segments: [] } });
  const onProgress = (progress) => setState(entry, "running", progress);
  const onTranscript = (part) => work.extend(part);
  try {
    await transcribe(entry.file, options, { maxMegabytes, signal: job.signal, onProgress, onTranscript });
    entry.work = work;
    setState(entry, "done", { status: describe(work) });
  } catch (error) {
    if (job.signal.aborted) return setState(entry, "waiting", { status: "Cancelled" });
    if (error.status !== 429) return setState(entry, "failed", { status: `Failed: ${error.message}` });
    setState(entry, "running", { status: "Waiting for the server" });
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    setState(entry, "waiting", { status: "Waiting" });
  }
}

function describe({ segments, transcript }) {
  const doubts = segments.filter(hasDoubt).length;
  const found = segments.length ? counted(segments.length, "segment") : "no speech";
  return ["Done", found, doubts && `${doubts} in doubt`, ...transcript.warnings].filter(Boolean).join(" · ");
}

function clear() {
  if (hasUnsavedResults() && !confirm("Some results have not been downloaded. Clear them?")) return;
  entries = [];
  parts.files.replaceChildren();
  showSummary();
}

async function download() {
  const works = inState("done").map(({ work }) => work);
  const { style } = await settings();
  const transcripts = await Promise.all(works.map((work) => work.export()));
  save(await (await post("zip", { transcripts, formats: chosenFormats(), style })).blob(), "transcripts.zip");
  for (const work of works) work.downloaded = true;
}
