// The Review tab: which transcript is open, its summary and its downloads.
import { clock, counted, create, holdPage, onFiles, partsOf, save, showTab } from "./common.js";
import { loadDrafts, loadMedia } from "./drafts.js";
import { notify, reporting } from "./header.js";
import * as player from "./player.js";
import * as rows from "./rows.js";
import * as search from "./search.js";
import { post } from "./server.js";
import { settings } from "./settings.js";
import * as timeline from "./timeline.js";
import { Work, hasDoubt } from "./work.js";

const views = [player, rows, search, timeline];
const works = []; // Those of this visit, and the drafts of earlier ones.
let panel, parts, current;

export async function mount(element, facts) {
  panel = element;
  parts = partsOf(element);
  for (const view of views) view.mount(parts);
  for (const format of facts.formats) {
    const button = create("button", { onclick: reporting(() => download(current, format)) }, format.toUpperCase());
    parts.downloads.append(button);
  }
  onFiles(parts.opener, reporting(([file]) => openSaved(file)));
  onFiles(parts.mediaChooser, ([file]) => current.attach(file), parts.noMedia);
  parts.picker.onchange = () => open(works[parts.picker.value]);
  parts.discard.onclick = reporting(discard);
  parts.undo.onclick = () => current.undo();
  parts.redo.onclick = () => current.redo();
  holdPage(() => works.some((work) => work.wouldBeLost));
  await restoreDrafts();
}

export function review(work) {
  const isTyping = parts.list.contains(document.activeElement) && current.isEdited;
  add(work);
  // A transcript that arrives while the user is typing must not take the keys meant for another.
  if (isTyping && work !== current) {
    notify(`\u2068${work.name}\u2069 is in the list of transcripts.`);
    return showState();
  }
  open(work);
  showTab("review");
}

/** Lists a transcript without turning to it. */
export function keep(work) {
  add(work);
  current ? showState() : open(work);
}

export async function openSaved(file) {
  const response = await post("open", file).catch((error) => {
    throw new Error(`could not open \u2068${file.name}\u2069: ${error.message}`);
  });
  const transcript = await response.json();
  transcript.segments.sort((a, b) => a.start - b.start);
  notify("");
  review(Object.assign(new Work({ name: file.name, transcript }), { downloaded: true }));
}

function add(work) {
  if (works.includes(work)) return;
  works.push(work);
  work.addEventListener("change", () => work === current && show());
  work.addEventListener("saved", showState);
}

async function restoreDrafts() {
  for (const draft of await loadDrafts().catch(() => [])) {
    const work = new Work(draft);
    work.attach((await loadMedia(work.id)) ?? null, true);
    add(work);
  }
  if (current || !works.length) return showState();
  const wasOpen = works.find((work) => work.id === sessionStorage.getItem("draft"));
  open(wasOpen ?? works.at(-1));
  if (wasOpen) showTab("review");
}

function open(work) {
  current = work;
  panel.classList.toggle("has-work", Boolean(work));
  work ? show() : player.pause();
}

async function discard() {
  if (!confirm(`Discard ${current.name}${current.isEdited ? " and your edits to it" : ""}?`)) return;
  await current.discard();
  works.splice(works.indexOf(current), 1);
  open(works.at(-1));
}

async function download(work, format) {
  const { style } = await settings();
  const response = await post("render", { transcripts: [await work.export()], formats: [format], style });
  // As plain text, the browser would add ".txt" to suffixes that it does not know.
  const file = new Blob([await response.blob()], { type: "application/octet-stream" });
  save(file, `${work.name.replace(/(?<=.)\.[^.]*$/, "")}.${format}`);
  work.downloaded = true;
}

function show() {
  for (const view of views) view.show(current);
  const { language, duration, model, warnings, segments } = current.transcript;
  const doubts = segments.filter(hasDoubt).length;
  const facts = [language && languageName(language), clock(duration), counted(segments.length, "segment")];
  parts.summary.textContent = [...facts, doubts && `${doubts} in doubt`, model].filter(Boolean).join(" · ");
  parts.warnings.replaceChildren(...warnings.map((warning) => create("li", {}, warning)));
  parts.undo.disabled = !current.past.length;
  parts.redo.disabled = !current.future.length;
  parts.nextDoubt.disabled = !doubts;
  showState();
}

function showState() {
  if (!current) return;
  const labels = works.map((work, index) => `${index + 1}. ${work.name}${work.isEdited ? " (edited)" : ""}`);
  if (labels.join("") !== parts.picker.textContent) {
    parts.picker.replaceChildren(...labels.map((label, value) => create("option", { value }, label)));
  }
  parts.picker.value = works.indexOf(current);
  parts.saved.classList.toggle("failed", Boolean(current.cannotSave));
  parts.saved.textContent = savedState(current);
  if (current.isEdited) sessionStorage.setItem("draft", current.id);
}

function savedState(work) {
  if (work.cannotSave) return "This browser cannot keep your edits. Download JSON to save them.";
  if (work.unsaved) return "Saving…";
  return work.isEdited ? "Edits are saved in this browser." : "Click a segment to go to it, and type to correct it.";
}

function languageName(code) {
  try {
    return new Intl.DisplayNames("en", { type: "language" }).of(code);
  } catch {
    return code; // A saved file may name anything.
  }
}
