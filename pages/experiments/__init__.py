"""The pipeline from settings to results, with no Streamlit."""
