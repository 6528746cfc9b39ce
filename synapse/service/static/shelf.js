// The files of the last few runs, kept in this browser so that their addresses work again.

const KEPT = 5;

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

async function withRuns(work) {
  const opening = indexedDB.open("synapse");
  opening.onupgradeneeded = () => opening.result.createObjectStore("runs", { keyPath: "key" });
  const database = await finished(opening);
  try {
    const transaction = database.transaction("runs", "readwrite");
    const [result] = await Promise.all([
      work(transaction.objectStore("runs")),
      finished(transaction),
    ]);
    return result;
  } finally {
    database.close();
  }
}

// False if the browser keeps nothing, or has no room.
export const keep = ({ key, files }) =>
  withRuns(async (runs) => {
    const others = (await finished(runs.getAll())).filter((run) => run.key !== key);
    others
      .sort((a, b) => b.opened - a.opened)
      .slice(KEPT - 1)
      .forEach((run) => runs.delete(run.key));
    runs.put({ key, files, opened: Date.now() });
    return true;
  }).catch(() => false);

export const filesOf = (key) =>
  withRuns((runs) => finished(runs.get(key))).then(
    (run) => run?.files,
    () => undefined,
  );

export const forget = (key) => withRuns((runs) => runs.delete(key)).catch(() => {});
