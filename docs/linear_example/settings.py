"""Declare this topic's settings."""

from dataclasses import dataclass

from pages.settings import common
from pages.settings.sources import TableRequirements

TABLE_REQUIREMENTS = TableRequirements(max_feature_count=2)


@dataclass(frozen=True)
class Settings(common.OptimizerSettings):
    """This topic's settings. Each field declares its control and its link parameter."""

    optimizer: str = common.declare_optimizer()
    learning_rate: float = common.declare_learning_rate(0.05)
    steps: int = common.declare_step_count(500, 1000)
    schedule: str = common.declare_schedule()
    seed: int = common.declare_seed()
    source: str = common.declare_data_source(TABLE_REQUIREMENTS)
    columns: tuple[int, ...] = common.declare_columns()
    standardise: bool = common.declare_standardise()
    data_seed: int = common.declare_data_seed()
