// The buttons in the table of recent work.
import { find } from "./dom.js";
import { editor } from "./opened.js";
import { call, gradio } from "./server.js";
import { notify, reporting } from "./status.js";
import { readEntries, remove } from "./storage.js";
import { isBeingRecorded, seen } from "./work.js";

export const refreshTable = () => find("#recent-tab")?.checkVisibility() && gradio.trigger("refresh");

/** What the table needs to know of the work in this browser. */
export async function summaries() {
  const entries = await readEntries().catch(() => []);
  for (const { id, revision } of entries) if (!seen.has(id)) seen.set(id, revision);
  const work = entries.map(({ header, ...entry }) => ({ ...entry, duration: header.duration }));
  return JSON.stringify({ work, minutes_west: new Date().getTimezoneOffset() });
}

/** @param {Event} event @returns {HTMLElement | null} */
const buttonOf = ({ target }) => (target instanceof Element ? target.closest("#recent button[data-action]") : null);

/** A refresh replaces the buttons of each row that has changed or moved. The focus stays with the same work. */
export function keepFocus() {
  /** @type {HTMLElement | null} */
  let focused = null;
  const observer = new MutationObserver(() => {
    if (!focused || document.activeElement !== document.body) return;
    const { id = "", action } = focused.dataset;
    const ofWork = `#recent .virtual-row [data-id="${CSS.escape(id)}"]`;
    (find(`${ofWork}[data-action=${action}]`) ?? find(ofWork))?.focus({ preventScroll: true });
  });
  for (const type of ["focusin", "pointerdown"]) {
    addEventListener(type, (event) => {
      focused = buttonOf(event);
      if (focused) observer.observe(find("#recent"), { subtree: true, childList: true });
    });
  }
}

/** @param {Record<string, (id: string, title: string) => unknown>} actions By the buttons' data-action. */
export function takeClicks(actions) {
  // Gradio's table would take these for the choice of a cell.
  for (const type of ["mousedown", "keydown"])
    addEventListener(type, (event) => buttonOf(event) && event.stopPropagation(), true);
  const onClick = (/** @type {MouseEvent} */ event) => {
    const { action, id, title } = buttonOf(event)?.dataset ?? {};
    if (action && id && event.detail < 2) reporting(actions[action])(id, title ?? "");
  };
  addEventListener("click", onClick, true);
}

/** @param {string} job */
export async function cancel(job) {
  await call("cancel_job", { job });
  refreshTable();
}

/** @param {string} id @param {string} title */
export async function deleteWork(id, title) {
  if (await isBeingRecorded(id)) throw new Error("it is still being recorded: stop the microphone first");
  if (!confirm(`Delete “${title}”, with its edits and its recording?`)) return;
  await call("job_states"); // With the server away, only half of it could be deleted.
  const entry = (await readEntries()).find((each) => each.id === id);
  const left = await remove(id, seen.get(id) ?? 0);
  if (!left) {
    refreshTable();
    seen.set(id, entry?.revision ?? 0);
    throw new Error(`“${title}” has newer edits from another tab, so it was not deleted. Open it to see them.`);
  }
  const job = entry ? entry.job : id; // A run that was never opened is listed under its job's id.
  if (editor.work?.entry.id === id) editor.show(null);
  if (job && !left.some((each) => each.job === job)) await call("delete_job", { job }).finally(refreshTable);
  else refreshTable();
  notify(`Deleted “${title}”.`);
  find("#recent-tab-button").focus();
}
