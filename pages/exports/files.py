"""The files that any run can be downloaded as."""

from collections.abc import Callable
from dataclasses import dataclass

from data.dataset import Dataset
from pages.experiments import pipeline
from pages.experiments.requests import ExperimentRequest
from pages.experiments.results import ExperimentResult
from pages.runtime.scheduler import SCHEDULER
from pages.settings.field import NO_SWEEP, SharedSettings
from pages.sweeps.runner import get_sweep_result

from .tables import (
    build_data_table,
    build_history_table,
    build_sweep_table,
    encode_csv,
    encode_npy,
    encode_weights_npz,
)


@dataclass(frozen=True)
class ExportFile:
    """A downloadable file, whose content is built on demand."""

    part: str  # its value for `descent-lab export --part`
    file_name: str
    label: str
    build_content: Callable[[], bytes | str]


def list_export_files[S: SharedSettings](
    request: ExperimentRequest[S], index: int, has_data: bool
) -> list[ExportFile]:
    """Return the files for `request`. The script and the weights are of the run at `index`."""
    request = request.copy_without_results()  # a button may retain these closures
    topic, slug = request.topic, request.topic.slug

    def create_file(
        part: str, name: str, label: str, write: Callable[[ExperimentResult[S]], bytes | str]
    ) -> ExportFile:
        return ExportFile(
            part,
            name,
            label,
            lambda: pipeline.process_experiment(request.copy_without_results(), write),
        )

    def get_dataset(experiment: ExperimentResult[S]) -> Dataset:
        return topic.get_effective_dataset(experiment.settings, experiment.data)

    def write_sweep() -> bytes:
        sweep = get_sweep_result(request.copy_without_results())
        return SCHEDULER.run_in_thread(lambda: encode_csv(build_sweep_table(sweep)), sweep.cost)

    files = [
        create_file(
            "script",
            f"{slug}.py",
            "Python script",
            lambda experiment: topic.build_script(experiment, index),
        ),
        create_file(
            "history",
            f"{slug}_history.csv",
            "History (CSV)",
            lambda experiment: encode_csv(build_history_table(experiment)),
        ),
        create_file(
            "weights",
            f"{slug}_weights.npz",
            "Weights (.npz)",
            lambda experiment: encode_weights_npz(experiment.run_results[index]),
        ),
    ]
    if has_data:
        files += [
            create_file(
                "data",
                f"{slug}_data.csv",
                "Data (CSV)",
                lambda experiment: encode_csv(build_data_table(get_dataset(experiment))),
            ),
            create_file(
                "X", "X.npy", "X.npy", lambda experiment: encode_npy(get_dataset(experiment).all_x)
            ),
            create_file(
                "y", "y.npy", "y.npy", lambda experiment: encode_npy(get_dataset(experiment).all_y)
            ),
        ]
    if request.settings.sweep != NO_SWEEP:
        files.append(ExportFile("sweep", f"{slug}_sweep.csv", "Sweep (CSV)", write_sweep))
    return files
