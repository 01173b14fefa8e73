// Stores an assignment's progress in localStorage, as { id: { work, time } }, and reports the entries
// of other visits. `data` is built by `ProgressStore.write_storage` in saved_work.py.
const MAX_ENTRY_COUNT = 5;

function updateStorage({ storageKey, id, work, time, obsolete, clearedAt }) {
  const stored = JSON.parse(localStorage.getItem(storageKey) ?? "{}");
  const isKept = (entry) => !obsolete.includes(entry.work) && (!clearedAt || entry.time > clearedAt);
  const others = Object.entries(stored).filter(([key, entry]) => key != id && isKept(entry));
  // Unedited progress from a link is saved only if there is no other entry, so it never evicts one.
  const ownEntries = work && (time || !others.length) ? [[id, { work, time }]] : [];
  const entries = [...ownEntries, ...others].sort(([, a], [, b]) => b.time - a.time).slice(0, MAX_ENTRY_COUNT);
  if (entries.length) localStorage.setItem(storageKey, JSON.stringify(Object.fromEntries(entries)));
  else localStorage.removeItem(storageKey);
  return entries.filter(([key]) => key != id).map(([, entry]) => entry.work);
}

export default function saveWork({ data, parentElement, setStateValue }) {
  let others = null; // stays null if the browser blocks localStorage
  try {
    others = updateStorage(data);
  } catch {}
  const report = { id: data.id, others };
  if (JSON.stringify(report) == parentElement.lastReport) return;
  parentElement.lastReport = JSON.stringify(report);
  setStateValue("value", report);
}
