"""This topic's Streamlit page and its tabs."""

import streamlit as st

from pages.experiments.results import ExperimentResult
from pages.ui.hooks import Tab, TopicPage
from pages.ui.state.page_state import PageState

from .settings import NO_NORMALISATION, Settings
from .topic import TOPIC

_STATISTICS_SENTENCES = {
    "batch": "In training mode, μ and σ² are each unit's mean and variance over the batch. In "
    "evaluation mode, they are running averages of those. The loss curve uses evaluation mode.",
    "layer": "μ and σ² are each example's mean and variance over the units of the layer, so "
    "training and evaluation compute the same function.",
}


def render_formulas_tab(state: PageState[Settings], experiment: ExperimentResult[Settings]) -> None:
    """Render the formulas of the main run's hidden layers, and of any clipping."""
    settings = experiment.settings
    st.markdown("Each hidden layer computes its output from its input *a*:")
    st.latex("z = W a + b")
    output = "f(z)"
    if settings.normalisation != NO_NORMALISATION:
        st.latex(r"\hat z = \frac{z - \mu}{\sqrt{\sigma^2 + \varepsilon}}")
        output = r"f(\gamma \hat z + \beta)"
    st.latex(rf"\text{{output}} = {'a + ' if settings.residual else ''}{output}")
    if settings.normalisation != NO_NORMALISATION:
        st.markdown(f"γ and β are learned. {_STATISTICS_SENTENCES[settings.normalisation]}")
    if settings.residual:
        st.markdown(
            "Through the term *a*, the gradient passes back unchanged. A layer whose input has "
            "another width than its output, such as the first, omits that term."
        )
    if settings.max_gradient_norm:
        st.markdown("Before each step, the gradient *g* is clipped to the norm *c*:")
        st.latex(r"g \leftarrow g \cdot \min\left(1, \frac{c}{\lVert g \rVert}\right)")
    if settings.view == "layers":
        st.markdown(
            "On its way back through each layer, the gradient is multiplied by the activation's "
            "slope and by the weights. **Gradient size** is the root mean square of a layer's "
            "weight gradients; the last is the output layer's. **Spread of activations** is the "
            "standard deviation of a unit's output over the points, averaged over the layer."
        )
    if settings.view == "surface":
        st.markdown(
            "A slice is the plane through the final parameters that best fits the path. Its axes "
            "are the path's first two principal components. The path is projected on the plane, so "
            "only at its end is the loss under it exactly the run's loss."
        )


PAGE = TopicPage(TOPIC, tabs=(Tab("formulas", "Formulas", render_formulas_tab),))
