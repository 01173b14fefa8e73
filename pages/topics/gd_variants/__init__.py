"""GD variants: batch, stochastic and mini-batch descent, beside the exact answer."""
