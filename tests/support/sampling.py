"""Sample sizes of the randomised tests. `make test-all` sets EXHAUSTIVE_TESTS=1."""

import os

IS_EXHAUSTIVE = os.environ.get("EXHAUSTIVE_TESTS") == "1"


def select_count(default: int, exhaustive: int) -> int:
    """Return `exhaustive` under `make test-all`, and `default` otherwise."""
    return exhaustive if IS_EXHAUSTIVE else default
