"""Export runs as scripts, tables, images and HTML. This package does not import Streamlit."""
