// What the Gradio app's events call in the browser. Each function that comes before an event gives that event's
// request, as JSON or else empty for none; each that comes after one takes its reply.
import { counted, find, randomId } from "./dom.js";
import { moveDrafts } from "./drafts.js";
import { takeDrops } from "./drops.js";
import { Editor } from "./editor/editor.js";
import { lastLive, toggleLive } from "./live.js";
import { lastRecording, storeAllRecordings } from "./microphone.js";
import { retime } from "./model/commands.js";
import { cueOf, headerOf } from "./model/transcript.js";
import { cancel, deleteWork, refreshTable, takeClicks } from "./recent.js";
import { call, connect, gradio, isReachable, poll, pollSoon, resultOf, Unreachable } from "./server.js";
import { checkSettings, settings, styleListeners, watchSettings } from "./settings.js";
import { isTyping, notify, report, reporting, showTab } from "./status.js";
import { newEntry, readEntries, readMedia, writeMedia } from "./storage.js";
import { isBeingRecorded, NOTHING_YET, storageListeners, Work } from "./work.js";

export { summaries } from "./recent.js";
export { setSettings } from "./settings.js";

const OPEN_KEY = "whisperapp-open"; // In the tab's session storage, so that a reload shows the same work.

/** @type {Editor} */
let editor;
/** @type {{ work: Work, job: string } | null} */
let toTranscribe = null;
/** @type {{ work: Work, ids: number[] } | null} */
let toRetime = null;

/** @param {HTMLElement} element @param {import("./server.js").Gradio} given @param {{ cookie: string, languages: string[] }} facts */
export async function mount(element, given, { cookie, languages }) {
  // Where the page is mounted in someone else's app, no guard has set this. One that the guard set cannot be replaced.
  const owner = `${cookie}=${randomId()}; Path=/; Max-Age=34560000; SameSite=Lax`;
  // biome-ignore lint/suspicious/noDocumentCookie: cookieStore needs HTTPS.
  if (!document.cookie.includes(`${cookie}=`)) document.cookie = owner;
  connect(given);
  storeAllRecordings();
  watchSettings(languages);
  takeDrops();
  // Not a Gradio event, which would come a moment later: Stop must end the microphone with the click.
  document.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("#live-toggle")) toggleLive(settings.options).catch(report);
  });
  editor = await Editor.create(element);
  takeClicks({
    open: async (id) => show(await workOf(id)),
    cancel,
    transcribe: transcribeAgain,
    delete: deleteAndClose,
  });
  styleListeners.add(catchUp);
  storageListeners.add((work) => work === editor.work && sessionStorage.setItem(OPEN_KEY, work.entry.id));
  await moveDrafts().catch((error) =>
    report(`earlier drafts could not be read, and are left as they were: ${error.message}`),
  );
  const id = sessionStorage.getItem(OPEN_KEY);
  if (id && (await readEntries().catch(() => [])).some((entry) => entry.id === id)) editor.show(await Work.open(id));
  gradio.trigger("ready");
  let last = "";
  poll(
    () => editor.work?.entry.job,
    ({ stamp, running }, isBack) => {
      if (running) gradio.trigger("follow");
      if (stamp !== last || isBack) refreshTable();
      if (isBack) checkSettings().then(() => editor.loadRecording(), report);
      else if (stamp !== last && editor.work?.entry.received) catchUp();
      last = stamp;
    },
  );
  document.body.dataset.ready = "true";
}

/** There is one copy of each piece of work in a tab. @param {string} id */
async function workOf(id) {
  const held = [editor.work, lastLive(), lastRecording].find((work) => work?.entry.id === id);
  const stored = await Work.open(id);
  return held && held.entry.revision >= stored.entry.revision ? held : stored;
}

/** @param {Work} work */
async function show(work, mayJump = true) {
  if (work.entry.origin === "live" && work === lastLive() && find("#live-tab")?.dataset.state !== "over") {
    throw new Error("these captions are still being written: stop them first");
  }
  if (!work.entry.name) await work.catchUp(settings.style);
  sessionStorage.setItem(OPEN_KEY, work.entry.id);
  if (mayJump) showTab("edit");
  editor.show(work, mayJump);
  await catchUp();
}

async function catchUp() {
  await editor.work?.catchUp(settings.style).catch((error) => error instanceof Unreachable || report(error));
  editor.draw();
}

/** @param {string} id @param {string} title */
async function deleteAndClose(id, title) {
  try {
    if (!(await deleteWork(id, title))) return;
    if (editor.work?.entry.id === id) editor.show(null);
    notify(`Deleted “${title}”.`);
    find("#recent-tab-button").focus();
  } finally {
    refreshTable();
  }
}

/** Wraps what comes before an event. @template {any[]} Values @param {(...values: Values) => Promise<object | null>} prepare */
function before(prepare) {
  const prepareOrReport = reporting(async (/** @type {Values} */ ...values) => {
    const request = await prepare(...values);
    if (request && !isReachable) throw new Unreachable();
    return request && JSON.stringify(request);
  });
  return async (/** @type {Values} */ ...values) => (await prepareOrReport(...values)) ?? "";
}

/** Wraps what comes after an event. @param {(result: any) => unknown} use */
function after(use) {
  return async (/** @type {string} */ reply) => {
    try {
      if (reply) await use(resultOf(reply));
    } catch (error) {
      report(error);
    }
  };
}

export const beforeTranscribing = before(async () => {
  checkSettings().catch(() => {});
  return { options: settings.options, recording_name: lastRecording?.entry.name ?? "Recording.wav" };
});

export const afterTranscribing = after(async ({ jobs, recording, problems }) => {
  pollSoon();
  const recorded = recording && lastRecording && (await link(lastRecording, recording)) ? lastRecording : null;
  if (jobs.length === 1) await show(recorded ?? (await Work.open(jobs[0])), !isTyping());
  else if (jobs.length && !isTyping()) showTab("recent");
  notify(problems.join(" "), { isError: true });
});

/** A recording with no text yet becomes the run that transcribes it. @param {Work} work @param {string} job */
async function link(work, job) {
  const { origin, job: kept } = work.entry;
  if (origin !== "recording" || work.isEdited) return false;
  await work.update({ job, origin: "run", received: NOTHING_YET });
  if (kept) await call("delete_job", { job: kept });
  return true;
}

/** @param {string} id */
async function transcribeAgain(id) {
  if (await isBeingRecorded(id)) throw new Error("it is still being recorded: stop the microphone first");
  const work = await workOf(id);
  toTranscribe = { work, job: await recordingJobOf(work) };
  gradio.trigger("again");
}

/** @param {Work} work */
async function recordingJobOf(work) {
  const job = await work.recordingJob();
  if (!job) throw new Error("there is no recording for this text: open one under Edit");
  return job;
}

export const beforeTranscribingAgain = before(async () => ({ job: toTranscribe?.job, options: settings.options }));

export const afterTranscribingAgain = after(async (job) => {
  pollSoon();
  const work = toTranscribe?.work;
  await show(work && (await link(work, job)) ? work : await Work.open(job));
});

export const beforeOpening = before(async () => ({ style: settings.style }));

export const afterOpening = after(async ({ name, note, transcript, source, job }) => {
  if (!transcript && editor.work && !editor.hasRecording) {
    await editor.work.update({ job, origin: editor.work.entry.origin === "run" ? "file" : editor.work.entry.origin });
    return editor.loadRecording();
  }
  const header = transcript ? headerOf(transcript) : {};
  // A recording that was opened just before its subtitles belongs to them.
  const waiting = !job && editor.work?.entry.origin === "recording" && !editor.cues.length ? editor.work.entry : null;
  const recording = { job: job ?? waiting?.job ?? null, media: waiting?.media ?? null };
  const work = new Work(
    newEntry({ name, note, header, ...recording, origin: transcript ? "file" : "recording" }),
    transcript?.segments.map(cueOf),
  );
  await show(work);
  if (source) await writeMedia(`${work.entry.id} source`, 0, new Blob([source]));
  await work.update({ source: source ? `${work.entry.id} source` : null });
});

export const beforeDownloading = before(async (/** @type {string} */ format) => {
  const work = openWork();
  const source = work.entry.source && (await (await readMedia(work.entry.source))?.text());
  if (isReachable) return { work: { ...work.forDownload, source }, format, style: settings.style };
  editor.saveCopy(format);
  notify("The server is not answering, so the browser saved this copy by itself.");
  return null;
});

export const beforeZipping = before(async () => {
  const edited = (await readEntries()).filter((entry) => entry.origin === "run" && entry.revision > 0);
  const jobs = await call("batch_jobs", { batch: find("#batches input:checked")?.value });
  const work = await Promise.all(edited.filter(({ job }) => jobs.includes(job)).map(({ id }) => Work.open(id)));
  await Promise.all(work.map((each) => each.catchUp(settings.style)));
  return { jobs, edited: work.map((each) => ({ ...each.forDownload, of: each.entry.job })), style: settings.style };
});

export const afterDownloading = after((leftOut) => {
  if (leftOut.length)
    notify(`${counted(leftOut.length, "file")} not finished, and so left out: ${leftOut.join(", ")}.`);
});

export const beforeRetiming = before(async () => {
  const work = openWork();
  if (work.entry.received) throw new Error("wait until the run has ended");
  const job = await recordingJobOf(work);
  toRetime = { work, ids: work.document.cues.filter((cue) => cue.text.trim()).map((cue) => cue.id) };
  return { job, transcript: work.transcript };
});

export const afterZipping = afterDownloading;

export const afterRetiming = after((segments) => {
  if (!toRetime) return;
  const { work, ids } = toRetime;
  const found = new Map(ids.map((id, index) => [id, cueOf(segments[index], id)]));
  const moved = work.document.cues.filter((cue) => found.has(cue.id) && found.get(cue.id)?.start !== cue.start);
  work.document.edit(retime(work.document, found));
  notify(`Re-timed “${work.title}”: ${counted(moved.length, "cue")} moved. Undo takes it back.`);
});

function openWork() {
  if (!editor.work) throw new Error("nothing is open in the editor");
  return editor.work;
}

export const showRecent = () => gradio.trigger("refresh");

export const openLive = reporting(async () => {
  const work = lastLive();
  if (work?.entry.name) await show(work);
});
