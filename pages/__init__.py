"""The Streamlit app. Each file here is a page's URL; docs/architecture.md lists the packages."""
