// A link is built on the server, so it is stale just after an input event. A click in that interval
// is deferred, and replayed once the server echoes a token that was sent after the input.
const RECENT_INPUT_MS = 5000;
const TARGET_SELECTOR = "a, [data-testid='stCode'] button";
const pendingClicks = new WeakMap();

export default function guardLinks({ data, parentElement, setStateValue }) {
  const container = parentElement.closest('[class*="st-key-guarded_"]');
  const listTargets = () => [...container.querySelectorAll(TARGET_SELECTOR)];

  const pending = pendingClicks.get(container);
  if (pending?.token === data.token && pending) {
    pendingClicks.delete(container);
    requestAnimationFrame(() => listTargets()[pending.index]?.click());
  }

  parentElement.listeners?.abort();
  const listeners = (parentElement.listeners = new AbortController());
  const deferClick = (event) => {
    const index = listTargets().indexOf(event.target.closest(TARGET_SELECTOR));
    const isStale = Date.now() - window.lastInputTime < RECENT_INPUT_MS;
    if (index < 0 || !event.isTrusted || !isStale) return;
    event.preventDefault();
    event.stopPropagation();
    const token = Date.now();
    pendingClicks.set(container, { index, token });
    setStateValue("value", token);
  };
  addEventListener("click", deferClick, { capture: true, signal: listeners.signal });
  return () => listeners.abort();
}
