// Where the page's scripts start. Gradio's events call what this module exports.
import { randomId } from "./dom.js";
import { moveDrafts } from "./drafts.js";
import { takeDrops } from "./drops.js";
import { transcribeAgain } from "./events.js";
import { toggleLive } from "./live.js";
import { storeAllRecordings } from "./microphone.js";
import { catchUp, createEditor, editor, reopen, show, workOf } from "./opened.js";
import { cancel, deleteWork, keepFocus, refreshTable, takeClicks } from "./recent.js";
import { connect, gradio, poll } from "./server.js";
import { checkSettings, settings, watchSettings } from "./settings.js";
import { report } from "./status.js";

export * from "./events.js";
export { summaries } from "./recent.js";
export { setSettings } from "./settings.js";

/** @param {HTMLElement} element @param {import("./server.js").Gradio} given @param {{ cookie: string, languages: string[] }} facts */
export async function mount(element, given, { cookie, languages }) {
  dispatchEvent(new Event("whisperapp-mounted")); // For the script in timers.py.
  ensureOwner(cookie);
  connect(given);
  storeAllRecordings();
  watchSettings(languages);
  takeDrops();
  keepFocus();
  // Not a Gradio event, which would come a moment later: Stop must end the microphone with the click.
  document.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("#live-toggle")) toggleLive(settings.options).catch(report);
  });
  await createEditor(element);
  takeClicks({ open: async (id) => show(await workOf(id)), cancel, transcribe: transcribeAgain, delete: deleteWork });
  await moveDrafts().catch((error) =>
    report(`earlier drafts could not be read, and are left as they were: ${error.message}`),
  );
  await reopen();
  gradio.trigger("ready");
  followRuns();
  document.body.dataset.ready = "true";
}

/**
 * Our own server sets the cookie that tells this browser's jobs from others', and no script can replace that one.
 * Where the page is mounted in someone else's app, nothing has set it. @param {string} cookie Its name.
 */
function ensureOwner(cookie) {
  if (document.cookie.includes(`${cookie}=`)) return;
  // biome-ignore lint/suspicious/noDocumentCookie: cookieStore needs HTTPS.
  document.cookie = `${cookie}=${randomId()}; Path=/; Max-Age=34560000; SameSite=Lax`;
}

/** Keeps the progress bar, the table of recent work and the open run up to date. */
function followRuns() {
  let lastStamp = "";
  poll(
    () => editor.work?.entry.job,
    ({ stamp, running }, isBack) => {
      const hasChanged = stamp !== lastStamp;
      lastStamp = stamp;
      if (running && !document.hidden) gradio.trigger("follow");
      if (hasChanged || isBack) refreshTable();
      if (isBack) checkSettings().then(() => editor.recording.load(), report);
      else if (hasChanged && editor.work?.isArriving) catchUp();
    },
  );
}
