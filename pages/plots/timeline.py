"""Map between a scene's frames and the records of its runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Indices
from engine.formatting import format_number
from engine.optimizers import StopReason
from engine.training import choose_record_steps
from pages.charts.axes import Axis
from pages.charts.scene import Playback, Scene
from pages.charts.sweep_context import SweepFrameContext
from pages.experiments.results import RunResult

_PROGRESS_LABELS = {
    "steps": ("Step", "Step {}"),
    "epochs": ("Epoch", "Epoch {}"),
    "examples": ("Examples seen", "{} examples"),
    "evaluations": ("Evaluations", "{} evaluations"),
}


@dataclass(frozen=True)
class Timeline:
    """The training progress at each frame, shared by all the runs of a scene."""

    progress_unit: str  # a key of _PROGRESS_LABELS
    frame_positions: Array  # of each frame, in `progress_unit`
    planned_length: float  # the length of the time axis for a run that has not begun
    sweep_context: SweepFrameContext | None = None

    @staticmethod
    def from_results(
        results: Sequence[RunResult],
        progress_unit: str,
        sweep_context: SweepFrameContext | None = None,
        frames: int = 101,
    ) -> Timeline:
        """Return a timeline of at most `frames` frames, taken from the records of all `results`.

        Frames are denser early in training, where the parameters change fastest.
        """
        if sweep_context:
            frames = 2  # the start and the end
        positions_by_run = [
            _select_frame_positions(result, progress_unit, frames) for result in results
        ]
        # A search has made some evaluations at its start, but all starts share the first frame.
        start = min(run_positions[0] for run_positions in positions_by_run)
        positions = np.unique(
            np.concatenate([[start], *(run_positions[1:] for run_positions in positions_by_run)])
        )
        if len(positions) > frames:
            positions = positions[np.linspace(0, len(positions) - 1, frames).round().astype(int)]
        config = results[0].config
        progress_per_step = {"epochs": 1 / config.steps_per_epoch, "examples": config.batch_size}
        return Timeline(
            progress_unit,
            positions,
            config.step_count * progress_per_step.get(progress_unit, 1),
            sweep_context,
        )

    def create_scene(
        self, description: str, results: Sequence[RunResult], labels: Sequence[str] = ()
    ) -> Scene:
        """Return a scene with these frames. `results[0]` is the main run.

        `labels` has a heading for each frame. By default, each is the frame's progress.
        """
        main = results[0]
        steps = main.run.steps[self.find_result_records(main)]
        playback = Playback(
            self.progress_unit,
            tuple(self.frame_positions.tolist()),
            run_lengths=tuple((steps // main.config.steps_per_epoch).tolist()),
            reached_step_limit=any(
                StopReason.STEP_LIMIT in result.run.stop_reasons for result in results
            ),
        )
        if self.has_started:
            description += " Shapes are described as they are at the end of training."
        scene = Scene(description, playback, sweep_context=self.sweep_context)
        labels = labels or [self.format_position(position) for position in self.frame_positions]
        scene.add_legend_entry(labels)
        scene.narrations.append([f"{label}." for label in labels])
        return scene

    def __len__(self) -> int:
        return len(self.frame_positions)

    @property
    def has_started(self) -> bool:
        """Return False for the single frame of a quiz, in which known answers must be hidden."""
        return len(self) > 1

    def find_record_indices(self, progress: Array) -> Indices:
        """Return, for each frame, the index of the last record in `progress` at or before it."""
        return np.maximum(np.searchsorted(progress, self.frame_positions, side="right") - 1, 0)

    def find_first_frames(self, progress: Array) -> Indices:
        """Return, for each record in `progress`, the index of the first frame at or after it."""
        return np.searchsorted(self.frame_positions, progress)

    def find_result_records(self, result: RunResult) -> Indices:
        """Return the index of the record of `result` that each frame shows."""
        return self.find_record_indices(result.compute_progress(self.progress_unit))

    def find_distinct_records(self, result: RunResult) -> tuple[Indices, Indices]:
        """Return the unique record indices that are shown, and each frame's index into them."""
        return np.unique(self.find_result_records(result), return_inverse=True)

    def get_frame_params(self, result: RunResult, runs: int | Indices = 0) -> Array:
        """Return `(frames, n_params)` if `runs` is an int, else `(frames, runs, n_params)`."""
        return np.asarray(result.run.params[:, runs][self.find_result_records(result)])

    def format_position(self, position: float) -> str:
        """Return `position` with its unit, such as "Step 12"."""
        return _PROGRESS_LABELS[self.progress_unit][1].format(
            format_number(position, 7 if position % 1 == 0 else 3)
        )

    def build_axis(self, min_end: float = 0) -> Axis:
        """Return the progress axis, which covers every frame and extends to at least `min_end`."""
        end = max(self.frame_positions[-1], min_end, 0 if self.has_started else self.planned_length)
        return Axis(_PROGRESS_LABELS[self.progress_unit][0], 0, end, has_integer_ticks=True)


def _select_frame_positions(result: RunResult, progress_unit: str, frames: int) -> Array:
    """Return the progress at up to `frames` records of `result`, denser early in training."""
    steps, progress = result.run.steps, result.compute_progress(progress_unit)
    if len(steps) <= frames:
        return progress
    return progress[np.searchsorted(steps, choose_record_steps(int(steps[-1]), frames))]
