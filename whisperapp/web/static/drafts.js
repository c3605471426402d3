// Edited transcripts, kept in this browser's own storage until they are discarded. The server never has them.

const MAX_MEDIA_BYTES = 200e6; // A larger recording has to be chosen again after a reload.

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

let database;

async function transact(name, mode, use) {
  database ??= finished(
    Object.assign(indexedDB.open("whisperapp", 1), {
      onupgradeneeded: ({ target }) => ["drafts", "media"].forEach((store) => target.result.createObjectStore(store)),
    }),
  );
  const transaction = (await database).transaction(name, mode);
  const committed = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  return (await Promise.all([use(transaction.objectStore(name)), committed]))[0];
}

export const newId = () => `${Date.now()}-${Math.random()}`;

/** Gives the id under which the draft now lies: a new one if another tab has changed it, so both versions survive. */
export function saveDraft(draft) {
  return transact("drafts", "readwrite", async (store) => {
    const stored = await finished(store.get(draft.id));
    const id = stored && stored.revision !== draft.revision ? newId() : draft.id;
    store.put({ ...draft, id, revision: draft.revision + 1 }, id);
    return id;
  });
}

export async function saveMedia(id, file) {
  if (file.size <= MAX_MEDIA_BYTES) await transact("media", "readwrite", (store) => store.put(file, id));
}

export const loadDrafts = () => transact("drafts", "readonly", (store) => finished(store.getAll()));
export const loadMedia = (id) => transact("media", "readonly", (store) => finished(store.get(id)));

export async function deleteDraft(id) {
  for (const name of ["drafts", "media"]) await transact(name, "readwrite", (store) => store.delete(id));
}
