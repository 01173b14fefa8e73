// Returns "?query" with the URL's embed parameters, which Streamlit hides from the server.
function withEmbedOptions(query) {
  const options = [...new URLSearchParams(location.search)].filter(([name]) => /^embed(_options)?$/i.test(name));
  return `?${[new URLSearchParams(options).toString(), query].filter(Boolean).join("&")}`;
}
