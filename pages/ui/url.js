if (!window.hasUrlListeners) {
  window.hasUrlListeners = true;

  // For link_guard.js. A text input commits on focusout, and a selectbox fires no input event.
  for (const type of ["input", "change", "focusout"]) {
    addEventListener(type, ({ target }) => target.matches?.("input, textarea") && (window.lastInputTime = Date.now()), true);
  }

  // Streamlit pushes one history entry for a new page, and another for its query. Allow one entry
  // per user action: any further push replaces the current entry.
  const pushState = history.pushState.bind(history);
  let hasUserActed = true;
  for (const type of ["click", "pointerup", "keydown", "input", "drop"]) {
    addEventListener(type, () => (hasUserActed = true), true);
  }
  history.pushState = (...args) => {
    if (hasUserActed) pushState(...args);
    else history.replaceState(...args);
    hasUserActed = false;
  };
}
