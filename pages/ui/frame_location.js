// In a frame of the same origin, Streamlit reports the top window's URL as the app's. That is right
// only on Community Cloud, whose own frame has the path /~/+/. Report the app's base URL otherwise.
export default function reportBaseUrl({ setStateValue }) {
  const isCloudFrame = location.pathname.startsWith("/~/+/") && frameElement && parent === top;
  if (window === top || isCloudFrame) return;
  setStateValue("value", new URL(".", location).href.replace("/~/+/", "/").slice(0, -1));
}
