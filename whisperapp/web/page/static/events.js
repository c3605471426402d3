// The browser's side of the events in events.py. Each `before` function gives an event's request, as JSON, or "" if
// there is nothing for the server to do. Each `after` function takes the event's reply.
import { counted, find, sleep } from "./dom.js";
import { lastLive } from "./live.js";
import { lastRecording } from "./microphone.js";
import { retime } from "./model/commands.js";
import { cueOf, headerOf } from "./model/transcript.js";
import { editor, show, workOf } from "./opened.js";
import { call, gradio, isReachable, pollSoon, resultOf, Unreachable } from "./server.js";
import { settings } from "./settings.js";
import { isTyping, notify, report, reporting, showTab } from "./status.js";
import { newEntry, readEntries, readMedia, writeMedia } from "./storage.js";
import { isBeingRecorded, NOTHING_YET, Work } from "./work.js";

/** @type {{ work: Work, job: string } | null} */
let toTranscribe = null;
/** @type {{ work: Work, ids: number[] } | null} */
let toRetime = null;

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
    while (!isReachable) await sleep(100); // A reply can come before the check that finds the server back.
    try {
      if (reply) await use(resultOf(reply));
    } catch (error) {
      report(error);
    }
  };
}

export const beforeTranscribing = before(async () => ({
  options: settings.options,
  recording_name: lastRecording?.entry.name ?? "Recording.wav",
}));

export const afterTranscribing = after(async ({ jobs, recording, problems }) => {
  pollSoon();
  const recorded = recording && lastRecording && (await becomeRun(lastRecording, recording)) ? lastRecording : null;
  if (jobs.length === 1) await show(recorded ?? (await Work.open(jobs[0])), !isTyping());
  else if (jobs.length && !isTyping()) showTab("recent");
  notify(problems.join(" "), { isError: true });
});

/** A recording with no text yet becomes the run that transcribes it. Tells whether it did. @param {Work} work @param {string} job */
async function becomeRun(work, job) {
  const { origin, job: kept } = work.entry;
  if (origin !== "recording" || work.isEdited) return false;
  await work.update({ job, origin: "run", received: NOTHING_YET });
  if (kept) await call("delete_job", { job: kept });
  return true;
}

/** @param {string} id */
export async function transcribeAgain(id) {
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
  await show(work && (await becomeRun(work, job)) ? work : await Work.open(job));
});

export const beforeOpening = before(async () => ({ style: settings.style }));

export const afterOpening = after(async ({ name, note, transcript, source, job }) => {
  // A recording by itself belongs to the open text, if that has none.
  if (!transcript && editor.work && !editor.recording.exists) {
    await editor.work.update({ job, origin: editor.work.entry.origin === "run" ? "file" : editor.work.entry.origin });
    return editor.recording.load();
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

export const afterDownloading = after(() => {}); // Gradio starts the download, so only a failure is left to show.

export const beforeZipping = before(async () => {
  const edited = (await readEntries()).filter((entry) => entry.origin === "run" && entry.revision > 0);
  const jobs = await call("batch_jobs", { batch: find("#batches input:checked")?.value });
  const work = await Promise.all(edited.filter(({ job }) => jobs.includes(job)).map(({ id }) => Work.open(id)));
  await Promise.all(work.map((each) => each.catchUp(settings.style)));
  return { jobs, edited: work.map((each) => ({ ...each.forDownload, of: each.entry.job })), style: settings.style };
});

export const afterZipping = after((leftOut) => {
  if (leftOut.length)
    notify(`${counted(leftOut.length, "file")} not finished, and so left out: ${leftOut.join(", ")}.`);
});

export const beforeRetiming = before(async () => {
  const work = openWork();
  if (work.isArriving) throw new Error("wait until the run has ended");
  const job = await recordingJobOf(work);
  toRetime = { work, ids: work.document.cues.filter((cue) => cue.text.trim()).map((cue) => cue.id) };
  return { job, transcript: work.transcript };
});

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
