// Copy changed text to one live region. The containers themselves cannot be live regions: Streamlit
// creates and removes them with their content, and a screen reader ignores a region that is new.
if (!document.getElementById("announcer")) {
  const SELECTORS = [".st-key-question", ".st-key-caption", ".st-key-goal", ".st-key-result", ".st-key-advice p", '[class*="st-key-remark"]'];
  const region = Object.assign(document.createElement("div"), { id: "announcer", role: "status", className: "visually-hidden" });
  region.setAttribute("aria-live", "polite");
  document.body.append(region);
  let announced = [];
  setInterval(() => {
    const texts = SELECTORS.map((selector) => document.querySelector(selector)?.textContent ?? "");
    const changed = texts.filter((text, index) => text && text != announced[index]);
    if (changed.length || !texts.some(Boolean)) region.textContent = changed.join(" ");
    announced = texts;
  }, 300);
}
