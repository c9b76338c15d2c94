// What has been typed, ticked and marked, and not yet sent. It outlasts a reload, and ends with the tab.

const KEY = "newleaf-drafts";
const fresh = (project) => ({
  project,
  reviewer: Math.random().toString(36).slice(2),
  candidates: {}, // by id
  marks: {}, // by the input's id, so that they follow it wherever it is shown
  typed: {}, // by box
  selected: {}, // by list, the ids of its ticked rows
  passed: [], // the questions that were skipped
});

export const drafts = JSON.parse(sessionStorage.getItem(KEY), (_, value) => (value?.set ? new Set(value.set) : value)) ?? fresh();

/** Forget the drafts of any other project. */
export function useDraftsOf(project) {
  if (drafts.project !== project) Object.assign(drafts, fresh(project));
}

/** `seen` has the members that the person was shown, and `late` those of them that came while it was under review. */
export const draftOf = (id) => (drafts.candidates[id] ??= { unticked: new Set(), late: new Set(), seen: null });

/** Returns a function that puts these candidates' drafts back as they are now. */
export function rememberDrafts(...ids) {
  const kept = structuredClone(Object.fromEntries(ids.map((id) => [id, draftOf(id)])));
  return () => Object.assign(drafts.candidates, kept);
}

/** Restore what was typed in this box, and keep its changes in the drafts under `key`. */
export function keeping(key, box) {
  box.value = drafts.typed[key] ?? box.value;
  box.addEventListener("input", () => (drafts.typed[key] = box.value));
  return box;
}

addEventListener("pagehide", () => {
  sessionStorage.setItem(KEY, JSON.stringify(drafts, (_, value) => (value instanceof Set ? { set: [...value] } : value)));
});
