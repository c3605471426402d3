// Work in this browser's own storage, where it needs no server and never expires.
import { randomId } from "./dom.js";

/**
 * @import { Cue } from "./model/cue.js"
 * @import { Change } from "./model/document.js"
 * @import { Header } from "./model/transcript.js"
 * @typedef {object} Entry All that is stored of a piece of work, but for its cues and its sound.
 * @property {string} id
 * @property {string} name Of its file.
 * @property {string} note What sets it apart from other work on that file, such as being a translation.
 * @property {"run" | "file" | "recording" | "live" | "draft"} origin
 * @property {Header} header
 * @property {string | null} job The server's job that has its recording and, for a run, its first text.
 * @property {string | null} media The key of its recording, if this browser has it.
 * @property {string | null} source The key of the subtitle file that it was opened from.
 * @property {{ segments: number, words: number } | null} received How much of a run has arrived; null once all has.
 * @property {string | null} style The subtitle style that its cues were cut in, as JSON.
 * @property {number} revision The number of edits so far.
 * @property {string | null} stamp New at each write.
 * @property {number} changed
 */

const STORES = ["entries", "cues", "media"];

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
export const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Cues and parts of a recording lie under [key, number]. @param {string} key */
const allOf = (key) => IDBKeyRange.bound([key, -Infinity], [key, Infinity]);

/** @type {Promise<IDBDatabase> | undefined} */
let database;

/** @template T @param {IDBTransactionMode} mode @param {(stores: Record<string, IDBObjectStore>) => Promise<T>} use */
async function transact(mode, use) {
  if (!database) {
    const opening = indexedDB.open("whisperapp-work", 1);
    opening.onupgradeneeded = () => STORES.map((name) => opening.result.createObjectStore(name));
    database = finished(opening);
  }
  const transaction = (await database).transaction(STORES, mode);
  const committed = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const stores = Object.fromEntries(STORES.map((name) => [name, transaction.objectStore(name)]));
  return (await Promise.all([use(stores), committed]))[0];
}

/** @param {Pick<Entry, "name" | "origin"> & Partial<Entry>} given @returns {Entry} */
export function newEntry(given) {
  const unset = { job: null, media: null, source: null, received: null, style: null, stamp: null };
  return { id: randomId(), note: "", header: {}, revision: 0, changed: Date.now(), ...unset, ...given };
}

/** @returns {Promise<Entry[]>} */
export const readEntries = () => transact("readonly", ({ entries }) => finished(entries.getAll()));

/** @param {string} id @returns {Promise<[Entry | undefined, Cue[]]>} */
export const read = (id) =>
  transact("readonly", ({ entries, cues }) =>
    Promise.all([finished(entries.get(id)), finished(cues.getAll(allOf(id)))]),
  );

/**
 * Stores work, and gives its entry as it now stands. If another tab has edited it meanwhile, an edit goes to a copy, so
 * that both versions survive, and anything else is not stored.
 * @param {Entry} entry @param {readonly Cue[]} all @param {Change} change Since the last write. @param {boolean} isEdit
 * @returns {Promise<Entry>}
 */
export function write(entry, all, change, isEdit) {
  return transact("readwrite", async ({ entries, cues }) => {
    /** @type {Entry | undefined} */
    const stored = await finished(entries.get(entry.id));
    const isStale = stored ? stored.revision !== entry.revision : entry.stamp !== null;
    if (isStale && !isEdit) return entry;
    const next = { ...entry, stamp: randomId() };
    if (isEdit) Object.assign(next, { revision: entry.revision + 1, changed: Date.now() });
    if (stored && isStale)
      Object.assign(next, { id: randomId(), note: [entry.note, "copy"].filter(Boolean).join(", ") });
    if (stored?.stamp === entry.stamp) for (const cue of change.removed) cues.delete([next.id, cue.id]);
    else cues.delete(allOf(next.id));
    for (const cue of stored?.stamp === entry.stamp ? change.added : all) cues.put(cue, [next.id, cue.id]);
    entries.put(next, next.id);
    return next;
  });
}

/**
 * Deletes work, unless it was edited after `revision`, which gives null. Otherwise gives the entries that are left.
 * @param {string} id @param {number} revision @returns {Promise<Entry[] | null>}
 */
export function remove(id, revision) {
  return transact("readwrite", async ({ entries, cues, media }) => {
    /** @type {Entry[]} */
    const all = await finished(entries.getAll());
    const [stored, others] = [all.find((entry) => entry.id === id), all.filter((entry) => entry.id !== id)];
    if (stored && stored.revision > revision) return null;
    entries.delete(id);
    cues.delete(allOf(id));
    const inUse = others.flatMap((entry) => [entry.media, entry.source]);
    for (const key of [stored?.media, stored?.source]) if (key && !inUse.includes(key)) media.delete(allOf(key));
    return others;
  });
}

/** @param {string} key @param {number} index @param {Blob} part */
export const writeMedia = (key, index, part) =>
  transact("readwrite", ({ media }) => finished(media.put(part, [key, index])));

/** @param {string} key */
export async function readMedia(key) {
  /** @type {Blob[]} */
  const parts = await transact("readonly", ({ media }) => finished(media.getAll(allOf(key))));
  return parts.length ? new Blob(parts, { type: parts[0].type }) : null;
}
