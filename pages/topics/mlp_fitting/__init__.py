"""MLP fitting: a small network fits a curve, and its initial weights decide how well."""
