// Which piece of work is open in the editor.
import { Editor } from "./editor/editor.js";
import { isBeingCaptioned, lastLive } from "./live.js";
import { lastRecording } from "./microphone.js";
import { Unreachable } from "./server.js";
import { settings, styleListeners } from "./settings.js";
import { report, showTab } from "./status.js";
import { readEntries } from "./storage.js";
import { storageListeners, Work } from "./work.js";

const OPEN_KEY = "whisperapp-open"; // In the browser tab's session storage, so that a reload shows the same work.

/** @type {Editor} */
export let editor;

/** @param {HTMLElement} element */
export async function createEditor(element) {
  editor = await Editor.create(element);
  styleListeners.add(catchUp);
  // Storing gives work a new id if another browser tab has edited it too.
  storageListeners.add((work) => work === editor.work && sessionStorage.setItem(OPEN_KEY, work.entry.id));
}

/** Opens what was open before the reload. */
export async function reopen() {
  const id = sessionStorage.getItem(OPEN_KEY);
  if (id && (await readEntries().catch(() => [])).some((entry) => entry.id === id)) editor.show(await Work.open(id));
}

/** The copy that this browser tab already holds, unless a newer one is stored. @param {string} id */
export async function workOf(id) {
  const held = [editor.work, lastLive(), lastRecording].find((work) => work?.entry.id === id);
  const stored = await Work.open(id);
  return held && held.entry.revision >= stored.entry.revision ? held : stored;
}

/** @param {Work} work @param {boolean} mayJump To the Edit tab, with the focus. */
export async function show(work, mayJump = true) {
  if (isBeingCaptioned(work)) throw new Error("these captions are still being written: stop them first");
  if (!work.entry.name) await work.catchUp(settings.style); // A run that was never opened has only its id.
  sessionStorage.setItem(OPEN_KEY, work.entry.id);
  if (mayJump) showTab("edit");
  editor.show(work, mayJump);
  await catchUp();
}

/** Brings the open work up to date with its run and the subtitle style. */
export async function catchUp() {
  await editor.work?.catchUp(settings.style).catch((error) => error instanceof Unreachable || report(error));
  editor.draw();
}
