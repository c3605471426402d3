// The migration of drafts from the database "whisperapp", version 1, in which a draft is a whole transcript.
import { cueOf, headerOf } from "./model/transcript.js";
import { finished, newEntry, write, writeMedia } from "./storage.js";

/** Moves each draft, with its recording, into today's storage. It leaves the old database only once it is there. */
export async function moveDrafts() {
  if (!(await indexedDB.databases()).some(({ name }) => name === "whisperapp")) return;
  const database = await finished(indexedDB.open("whisperapp"));
  const store = (/** @type {string} */ name) => database.transaction(name, "readwrite").objectStore(name);
  for (const { id, name, transcript, revision } of await finished(store("drafts").getAll())) {
    const key = `draft-${id}-${revision}`; // The same in every tab, so that two of them cannot move it twice.
    const recording = await finished(store("media").get(id));
    if (recording) await writeMedia(key, 0, recording);
    const header = headerOf(transcript);
    const note = header.options?.task === "translate" ? "translated into English" : "";
    const entry = newEntry({ id: key, name, note, origin: "draft", header, media: recording ? key : null });
    const cues = transcript.segments.map(cueOf);
    await write({ ...entry, revision: 1 }, cues, { removed: [], added: cues }, false);
    for (const each of ["drafts", "media"]) await finished(store(each).delete(id));
  }
  database.close();
}
