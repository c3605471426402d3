// Files dropped anywhere on the page go to the open tab's upload, however many it already holds.
import { find, sleep } from "./dom.js";
import { notify, showTab } from "./status.js";

export function takeDrops() {
  const hasFiles = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes("Files");
  const take = (/** @type {DragEvent} */ event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "drop") drop(event);
  };
  for (const type of /** @type {const} */ (["dragenter", "dragover", "drop"])) addEventListener(type, take, true);
}

/** @param {DragEvent} event */
async function drop(event) {
  const dropped = [...(event.dataTransfer?.items ?? [])].flatMap((item) => {
    const file = item.getAsFile();
    return file ? [{ file, isFolder: item.webkitGetAsEntry()?.isDirectory }] : [];
  });
  const usable = new DataTransfer();
  const problems = [];
  for (const { file, isFolder } of dropped) {
    if (isFolder) problems.push(`“${file.name}” is a folder: drop the files that are in it.`);
    else if (await isReadable(file)) usable.items.add(file);
    else problems.push(`“${file.name}” cannot be read: it may have been moved or deleted.`);
  }
  notify(problems.join(" "), { isError: true });
  if (!usable.files.length) return;
  const isEditing = find("#editor").checkVisibility();
  if (!isEditing) showTab("transcribe");
  const selector = `${isEditing ? "#open-row" : "#recordings"} input[type=file]`;
  while (!find(selector)) await sleep(100); // Gradio has none while it uploads.
  const input = find(selector);
  input.files = usable.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
}

/** A file that has gone may show a size of 0, and an empty slice of it is read without an error. @param {File} file */
const isReadable = (file) => (file.size ? file.slice(0, 1) : file).arrayBuffer().then(Boolean, () => false);
