// Handle a presentation clicker, which sends Page Down and Page Up, or the arrow keys. `onPress`
// receives "forward" or "back", and returns whether it handled the key.
function handleClickerKeys(onPress) {
  const directionByKey = { PageDown: "forward", ArrowRight: "forward", PageUp: "back", ArrowLeft: "back" };
  const handleKeyDown = (event) => {
    const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (!(event.key in directionByKey) || hasModifier || event.repeat) return;
    // A slider, a box or a tab keeps its arrow keys, and a dialog or an open list all its keys.
    const controls = 'input:not([type="button"], [role="combobox"]), select, [role="slider"], [role="tab"], [role="radio"], canvas';
    if (event.key.startsWith("Arrow") && event.target.closest(controls)) return;
    if (event.target.closest('textarea, [role="dialog"], [aria-expanded="true"][role="combobox"]')) return;
    if (!onPress(directionByKey[event.key])) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("keydown", handleKeyDown, true);
}
