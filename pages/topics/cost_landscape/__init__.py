"""Cost landscape: descent where the whole loss can be seen, over one parameter or two."""
