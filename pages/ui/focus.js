// Streamlit replaces a widget whose label changes, and a removed element drops the keyboard's focus
// to the body. Move it to that control's replacement, or else to the result.
if (!window.restoresFocus) {
  window.restoresFocus = true;
  let lastFocused = null;
  let usesKeyboard = false;

  const isVisible = (element) => element?.checkVisibility({ visibilityProperty: true });
  const buildSelector = (element) => {
    // An item of the player's menu is hidden after use, so it stands for the menu.
    if (element.closest(".vega-bind:nth-child(n + 6)")) return '.vega-bindings [name="menu"]';
    if (element.closest(".vega-bind")) return `.vega-bindings [name="${element.name}"]`;
    const key = element.closest('[data-testid="stElementContainer"]')?.className.match(/st-key-\S+/)?.[0];
    return key && `[class*="${key.replace(/--\d+$/, "")}"] ${element.localName}`;
  };
  let selector = null; // of the last focused control outside menus and dialogs
  addEventListener("keydown", () => (usesKeyboard = true), true);
  addEventListener("pointerdown", () => (usesKeyboard = false), true);
  addEventListener("focusin", ({ target }) => {
    lastFocused = target;
    if (target.closest('[data-testid="stAppViewContainer"]')) selector = buildSelector(target);
  });
  setInterval(() => {
    if (!usesKeyboard || !lastFocused || document.activeElement != document.body || isVisible(lastFocused)) return;
    const target = [...document.querySelectorAll(selector ?? ":not(*)")].find(isVisible) ?? document.querySelector(".st-key-verdict");
    if (target?.tabIndex < 0) target.tabIndex = -1;
    target?.focus({ preventScroll: true });
  }, 300);
}
