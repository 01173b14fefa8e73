"""The baseline for browser latency: a Streamlit page with one slider and one line chart.

It uses a plain Vega-Lite specification, because `st.line_chart` takes over twice as long.
"""

import numpy as np
import streamlit as st

LINE_CHART_SPEC = {
    "mark": "line",
    "encoding": {axis: {"field": axis, "type": "quantitative"} for axis in "xy"},
    "usermeta": {"embedOptions": {"renderer": "svg"}},
}

learning_rate, steps = st.slider("Learning rate", 0.0, 1.0, 0.5, 0.01), np.arange(100)
with st.container(key="floor_player"):
    st.vega_lite_chart({"x": steps, "y": (1 - learning_rate / 10) ** steps}, LINE_CHART_SPEC)
