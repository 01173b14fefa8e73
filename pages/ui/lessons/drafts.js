// Stores `draft` in sessionStorage. With `listsOthers`, renders recovery links for other sessions' drafts.
function saveDraft(sessionId, draft, listsOthers) {
  const drafts = JSON.parse(sessionStorage.lessonDrafts ?? "{}");
  for (const [id, other] of Object.entries(drafts)) {
    if (other.packed == draft?.packed) delete drafts[id];
  }
  if (draft?.steps) drafts[sessionId] = draft;
  else if (draft) delete drafts[sessionId];
  sessionStorage.lessonDrafts = JSON.stringify(Object.fromEntries(Object.entries(drafts).slice(-5)));

  const list = listsOthers && document.querySelector(".st-key-earlier_drafts .drafts");
  if (!list) return;
  delete drafts[sessionId];
  list.replaceChildren(
    ...Object.entries(drafts).map(([id, { name, steps, packed }]) => {
      const link = document.createElement("a");
      link.href = withEmbedOptions(`steps=${draft?.packed ?? ""}&recover=${packed}`);
      link.onclick = () => {
        const { [id]: recovered, ...rest } = JSON.parse(sessionStorage.lessonDrafts);
        sessionStorage.lessonDrafts = JSON.stringify(rest);
      };
      link.textContent = `Recover “${name}” (steps: ${steps}), from before this tab was reloaded`;
      return link;
    }),
  );
}
