"""Convert a `Scene` to a Vega-Lite chart with a player. Independent of the training code."""
