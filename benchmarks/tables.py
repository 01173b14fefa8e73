"""Format benchmark results as Markdown tables for the docs."""

from collections.abc import Iterable, Sequence


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table under the heading `title`, flushing each row as it is computed."""
    print(f"\n### {title}\n")
    for row in (headings, ["---"] * len(headings)):
        print("|", " | ".join(row), "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_milliseconds(seconds: float) -> str:
    """Return `seconds` as a whole number of milliseconds, such as "1,250 ms"."""
    return f"{1000 * seconds:,.0f} ms"
