// Streamlit coalesces clicks that it has not processed yet. Each clicker press therefore waits until
// the previous click, by clicker or by mouse, has taken effect, and only then selects its button.
// Returns a function that the page calls on each rerun with its step index and its buttons' keys.
function createClickerQueue() {
  const TIMEOUT_MS = 5000; // in case the connection is lost
  let page;
  let response; // resolves when the last click has taken effect
  let lastPress = Promise.resolve();

  const findButton = (name) =>
    page[name] && document.querySelector(`.st-key-${page[name].replace(".", "-")} button`);
  const trackClick = ({ target }) => {
    if (!["previous", "next", "reveal"].some((name) => findButton(name)?.contains(target))) return;
    response ??= Promise.withResolvers();
    setTimeout(response.resolve, TIMEOUT_MS);
  };
  const clickButton = async (direction) => {
    await response?.promise;
    response = null;
    (direction == "back" ? findButton("previous") : (findButton("reveal") ?? findButton("next")))?.click();
  };

  addEventListener("click", trackClick, true);
  handleClickerKeys((direction) => {
    if (!findButton("next")) return false; // the user has left the lesson
    // Blur the focused input so that it commits its text, as a mouse click would.
    if (document.activeElement.matches('[type="number"], [type="text"]')) document.activeElement.blur();
    lastPress = lastPress.then(() => clickButton(direction));
    return true;
  });
  return (newPage) => {
    if (newPage.stepIndex != page?.stepIndex || newPage.reveal != page?.reveal) {
      response?.resolve();
      response = null;
    }
    page = newPage;
  };
}
