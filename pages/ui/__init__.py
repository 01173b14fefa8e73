"""The Streamlit UI that all pages share: the layout, the widgets and the common tabs."""
