"""Suggest the topic with the highest table limits when a table exceeds the current topic's."""

from typing import Any

from pages.settings.field import SharedSettings

from .requests import ExperimentRequest
from .tables import exceeds_table_limits
from .topic import Topic


def suggest_larger_topic[S: SharedSettings](
    request: ExperimentRequest[S], largest_topic: Topic[Any]
) -> str:
    """Return a sentence that recommends `largest_topic`, or "" if it would use no more data."""
    table, columns, requirements = (
        request.table,
        request.settings.columns,
        largest_topic.table_requirements,
    )
    if not (
        table
        and exceeds_table_limits(table, columns, request.topic.table_requirements, requirements)
    ):
        return ""
    return (
        f"This table has more than this page can use. The {largest_topic.title} page takes all its "
        f"features, and up to {requirements.max_class_count} classes."
    )
