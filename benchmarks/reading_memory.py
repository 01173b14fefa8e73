"""The memory and CPU time of reading files of each format near the size limits.

Each file is read in a new process. The peak comes from /proc, so this needs Linux.
"""

from collections.abc import Iterator

from benchmarks.tables import print_table
from tests.support.reading_memory import LARGE_FILE_BUILDERS, MEGABYTE, measure_read_cost


def measure_files() -> Iterator[list[str]]:
    """Yield a row of sizes, peak memory and CPU time for each of `LARGE_FILE_BUILDERS`."""
    for name, make_content in LARGE_FILE_BUILDERS.items():
        content = make_content()
        cost = measure_read_cost(content)
        table = "refused" if cost.error_message else _format_megabytes(cost.table_bytes)
        peak = _format_megabytes(cost.peak_bytes)
        yield [name, _format_megabytes(len(content)), table, peak, f"{cost.seconds:.2f} s"]


def _format_megabytes(byte_count: int) -> str:
    return f"{byte_count / MEGABYTE:,.1f} MB"


if __name__ == "__main__":
    headings = ["File", "Size", "Table", "Peak above base", "Processor time"]
    print_table("Reading a file", headings, measure_files())
