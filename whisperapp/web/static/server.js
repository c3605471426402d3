// Calls to panels.py.
import { clock } from "./common.js";

const UNREACHABLE = "the server cannot be reached; nothing on this page is lost";

function failure(status, text) {
  let message = `the server answered with status ${status}`;
  try {
    message = JSON.parse(text).error.message;
  } catch {} // A proxy's own error page.
  return Object.assign(new Error(message), { status });
}

export async function post(route, body) {
  const isJson = Array.isArray(body) || body.constructor === Object;
  const content = isJson ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { body };
  const response = await fetch(`page/${route}`, { method: "POST", ...content }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!response.ok) throw failure(response.status, await response.text());
  return response;
}

/** Posts `body` and passes on each server-sent event. Unlike fetch, XMLHttpRequest reports an upload's progress. */
export function listen(route, body, { signal, onEvent, onUpload = null }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    let read = 0;
    const takeEvents = () => {
      for (let end; request.status === 200 && (end = request.responseText.indexOf("\n\n", read)) >= 0; read = end + 2) {
        const event = JSON.parse(request.responseText.slice(read, end).replace(/^(data)?:/, "") || "null");
        if (event?.error) reject(new Error(event.error.message));
        else if (event) onEvent(event);
      }
    };
    request.upload.onprogress = onUpload;
    request.onprogress = takeEvents;
    request.onload = () => {
      takeEvents();
      request.status === 200 ? resolve() : reject(failure(request.status, request.responseText));
    };
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.open("POST", `page/${route}`);
    request.send(body);
  });
}

export function uploadOf(file) {
  const form = new FormData();
  form.set("file", file);
  return form;
}

/** `onTranscript` gets each next part of the transcript; `onProgress` gets { status, share }. */
export async function transcribe(file, options, { maxMegabytes, signal, onProgress, onTranscript }) {
  if (file.size > maxMegabytes * 1e6) {
    throw new Error(`the file is larger than this server's limit of ${maxMegabytes.toLocaleString("en")} MB`);
  }
  const form = uploadOf(file);
  form.set("options", JSON.stringify(options));
  const describe = progressDescriber();
  let finished = false;
  onProgress({ status: "Uploading" });
  await listen("audio/transcribe", form, {
    signal,
    onUpload: ({ loaded, total }) => onProgress({ status: "Uploading", share: loaded / total }),
    onEvent(event) {
      finished = event.finished;
      // The last part takes this warning away; after a cancel, an error or a reload, it stays with the transcript.
      if (!finished) event.transcript?.warnings.push(`Incomplete: transcribed up to ${clock(event.progress.done)}.`);
      if (event.transcript) onTranscript(event.transcript);
      if (!finished) onProgress(event.progress ? describe(event.progress) : { status: "Loading the model" });
    },
  });
  if (!finished) throw new Error(UNREACHABLE);
}

/** Progress comes a batch at a time, so the end is forecast at each step and counted down to in between. */
function progressDescriber() {
  let first, last, end;
  return ({ done, total }) => {
    const now = performance.now() / 1000;
    first ??= last = { done, now };
    if (done > last.done) {
      last = { done, now };
      end = now + ((total - done) * (now - first.now)) / (done - first.done);
    }
    if (!total) return { status: `Transcribing · ${clock(done)}` };
    const left = end ? `about ${clock(Math.max(end - now, 1))} left` : "estimating the time left";
    return { status: `Transcribing · ${clock(done)} of ${clock(total)} · ${left}`, share: done / total };
  };
}
