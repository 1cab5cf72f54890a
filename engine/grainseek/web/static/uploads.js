// Uploaded samples stay in this browser, so that Back and reload find them. The server keeps none.

const MOST_KEPT = 20;
const STORE = "samples";

/** @type {Map<string, Promise<File | undefined>>} */
const known = new Map();

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function done(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

const opening = indexedDB.open("grainseek");
opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
const database = done(opening);
const samples = async () => (await database).transaction(STORE, "readwrite").objectStore(STORE);

/**
 * Resolves to the id. Ids sort by age. The bytes are copied, since the file may change.
 * @param {File} file
 */
export async function keep(file) {
  const id = Date.now().toString(36) + Math.random().toString(36).slice(2, 6);
  const kept = { name: file.name, bytes: await file.arrayBuffer() };
  known.set(id, Promise.resolve(new File([kept.bytes], kept.name)));
  try {
    const store = await samples();
    await done(store.put(kept, id));
    for (const old of (await done(store.getAllKeys())).slice(0, -MOST_KEPT)) store.delete(old);
  } catch {
    // With no room in the browser, the sample lasts as long as the page does.
  }
  return id;
}

/** @param {string} id */
async function stored(id) {
  const kept = await done((await samples()).get(id));
  return kept && new File([kept.bytes], kept.name);
}

/** @param {string | null} id */
export async function uploaded(id) {
  if (!id) return null;
  if (!known.has(id)) known.set(id, stored(id));
  const file = await known.get(id);
  if (file) return file;
  throw new Error("This link's sample was uploaded in another browser. Choose the file again.");
}
