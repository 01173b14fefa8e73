// One sheet is shown at a time, and only its chart runs.
const sheets = [...document.querySelectorAll(".sheet")];
const darkTheme = matchMedia("(prefers-color-scheme: dark)");
const prefersReducedMotion = matchMedia("(prefers-reduced-motion: reduce)").matches;
const MIN_HEIGHT_PIXELS = 190; // of a chart
const MAX_ASPECT_RATIO = 0.62; // height / width
let sheet, chart;
let renderQueue = Promise.resolve();

async function decodeSpec(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// Return the chart's size and background. It fills the height left by the question and the player's
// controls, or slightly less in a tall window, so that the result is visible below it.
function measureLayout() {
  const figure = sheet.querySelector("figure");
  const controlsHeight = figure.querySelector("form")?.offsetHeight || 44;
  const available = innerHeight - figure.offsetTop - controlsHeight - 8;
  const height = Math.min(available > 400 ? Math.max(400, available - 110) : available, MAX_ASPECT_RATIO * figure.clientWidth);
  const background = getComputedStyle(document.body).backgroundColor;
  return { width: figure.clientWidth, availableHeight: Math.max(height, MIN_HEIGHT_PIXELS), background };
}

function resizeChart() {
  if (!chart) return;
  const { width, availableHeight, background } = measureLayout();
  chart.view.width(width).signal("availableHeight", availableHeight).background(background).runAsync();
}

async function renderChart() {
  chart?.finalize();
  chart = null;
  document.querySelector(".player-state").value = "";
  for (const other of sheets) other.querySelector("figure").replaceChildren();
  const figure = sheet.querySelector("figure");
  const spec = await decodeSpec(figure.dataset[sheet.matches(".unrevealed") ? "quizChart" : "chart"]);
  const { width, availableHeight, background } = measureLayout();
  spec.params.find((signal) => signal.name == "availableHeight").value = availableHeight;
  const container = figure.appendChild(document.createElement("div"));
  const options = { actions: false, mode: "vega-lite", tooltip: { theme: darkTheme.matches ? "dark" : "light" } };
  chart = await vegaEmbed(container, { ...spec, width, background, description: "The picture" }, options);
  resizeChart();
}

function showSheet(index) {
  sheet = sheets[index] ?? sheets[0];
  for (const other of sheets) other.hidden = other != sheet;
  const spoken = sheet.querySelectorAll(sheet.matches(".unrevealed") ? "h1" : "h1, .outcome > p");
  if (chart) document.getElementById("announcer").textContent = [...spoken].map((element) => element.textContent).join(" ");
  // Serialise the renders, and skip any that a later navigation has superseded.
  const requestedSheet = sheet;
  renderQueue = renderQueue.then(() => requestedSheet == sheet && renderChart()).catch(console.error);
}

function moveBySteps(offset, name) {
  const index = sheets.indexOf(sheet) + offset;
  showSheet(index);
  scrollTo(0, 0);
  sheet.querySelector(`${name}:enabled`)?.focus({ preventScroll: true });
  // Keep the step across a reload. A frame with an about: URL cannot store it.
  if (location.protocol != "about:") history.replaceState(null, "", `#${index + 1}`);
}

addEventListener("click", ({ target }) => {
  if (target.matches(".next")) moveBySteps(1, ".next");
  if (target.matches(".previous")) moveBySteps(-1, ".previous");
  if (target.matches(".reveal")) {
    target.remove();
    sheet.classList.remove("unrevealed");
    showSheet(sheets.indexOf(sheet));
  }
});
const showSheetFromUrl = () => showSheet(location.hash.slice(1) - 1);
addEventListener("hashchange", showSheetFromUrl);
addEventListener("resize", resizeChart);
darkTheme.addEventListener("change", resizeChart);
new ResizeObserver(resizeChart).observe(document.documentElement); // a scroll bar changes the width too

if (sheets.length > 1) {
  handleClickerKeys((direction) => {
    const find = (name) => sheet.querySelector(name);
    (direction == "back" ? find(".previous") : (find(".reveal") ?? find(".next"))).click();
    return true;
  });
}
document.querySelector(".reduced-motion").value = prefersReducedMotion ? "1" : "";
showSheetFromUrl();
