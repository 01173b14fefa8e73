"""`descent-lab export` and `descent-lab site`: files from a link or a lesson, with no server."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, cast, get_args

from data import Refusal
from pages.charts.interaction import ALL_PANELS
from pages.charts.player import ViewState
from pages.experiments import pipeline
from pages.experiments.errors import USER_ERRORS
from pages.experiments.requests import ChartRequest
from pages.experiments.settings_adapter import create_settings_state
from pages.experiments.tables import Table
from pages.exports.converter import export_chart_image
from pages.exports.files import list_export_files
from pages.exports.html.pages import (
    USER_DATA_NOTICE,
    build_experiment_html,
    build_index_html,
    build_lesson_html,
)
from pages.exports.images import ImageFormat
from pages.exports.tables import build_answers_table, encode_csv
from pages.lessons import serialisation
from pages.lessons.grading import MAX_STUDENT_COUNT, compute_answer_key
from pages.lessons.model import Lesson, LessonStep
from pages.runtime.scheduler import SCHEDULER
from pages.settings import links
from pages.settings.common import SEED_FIELD
from pages.settings.sources import USER_SOURCE
from pages.sweeps.runner import get_chart_data
from pages.topics import load_builtin_lessons

from . import arguments
from .loading import is_lesson_source, load_experiment, load_lesson
from .progress import open_command_task

_DEFAULT_BASE_URL = "http://localhost:8501"
_SUFFIXES = (".html", ".gif", ".png", ".svg", ".py", ".csv", ".npz", ".npy", ".json")
_INDEX_FILE_NAME = "index.html"
# The file suffixes that each option applies to, for one experiment and for a whole lesson.
_EXPERIMENT_OPTIONS = {
    "target": _SUFFIXES,
    "panel": (".gif", ".png", ".svg"),
    "frame": (".png", ".svg"),
    "run": (".py", ".npz"),
    "part": (".py", ".csv", ".npz", ".npy"),
}
_LESSON_OPTIONS = {"students": (".csv",)}


def configure_export_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments and the handler of `descent-lab export` to `parser`."""
    parser.description = "Write an experiment or a lesson as a file."
    add = parser.add_argument
    add(
        "link",
        metavar="LINK",
        help="of an experiment or a lesson, in double quotes; or a lesson file",
    )
    add(
        "file",
        metavar="FILE",
        type=Path,
        help=f"its ending picks the format: {' '.join(_SUFFIXES)}",
    )
    arguments.add_table_options(parser)
    add("--step", type=int, metavar="N", help="only this step of a lesson")
    add("--panel", type=int, metavar="N", help="only this panel of a picture, from 1")
    add(
        "--frame",
        type=int,
        metavar="N",
        help="of a PNG or SVG, from 0; by default where the player rests",
    )
    add("--run", type=int, metavar="N", help="whose script or weights; by default 1, the main run")
    add(
        "--part",
        help="of a .csv: history (the default), data or sweep; of a .npy: X (the default) or y",
    )
    add(
        "--students",
        type=int,
        nargs=2,
        metavar=("FROM", "TO"),
        help="of a lesson's answers, as .csv; by default 1 30",
    )
    _add_app_option(parser, "that of LINK, or else ")
    parser.set_defaults(handler=run_export_command)


def run_export_command(options: argparse.Namespace) -> None:
    """Write `options.link` to `options.file`, or exit with an error message."""

    def write_file() -> None:
        inputs = [path for path, _ in options.data or ()]
        _check_outputs([options.file], [*inputs, options.link])
        with open_command_task(f"Making {options.file.name}"):
            content = _build_content(options)
        _write_output(options.file, content)

    _run_and_exit_on_user_error(write_file)


def configure_site_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments and the handler of `descent-lab site` to `parser`."""
    parser.description = "Write the ready lessons as a static web site."
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument(
        "lessons", nargs="*", metavar="LESSON", help="lesson files or links of your own, to add"
    )
    _add_app_option(parser, "")
    parser.set_defaults(handler=run_site_command)


def run_site_command(options: argparse.Namespace) -> None:
    """Write a page for each lesson, and an index, or exit with an error message."""
    base_url = options.app or _DEFAULT_BASE_URL

    def write_site() -> None:
        user_lessons = {
            f"lesson_{i}": load_lesson(lesson) for i, lesson in enumerate(options.lessons, start=1)
        }
        lessons = {
            f"{name}.html": lesson
            for name, lesson in (user_lessons | load_builtin_lessons()).items()
        }
        _check_outputs(
            [options.folder / name for name in (*lessons, _INDEX_FILE_NAME)], options.lessons
        )
        pages = {}
        with open_command_task(f"Making {len(lessons)} lessons"):
            for index, (name, lesson) in enumerate(lessons.items()):
                with SCHEDULER.open_subtask(index, len(lessons)):
                    pages[name] = build_lesson_html(lesson, base_url)
        options.folder.mkdir(parents=True, exist_ok=True)
        for name, page in (pages | {_INDEX_FILE_NAME: build_index_html(lessons, base_url)}).items():
            _write_output(options.folder / name, page)

    _run_and_exit_on_user_error(write_site)


def _add_app_option(parser: argparse.ArgumentParser, fallback: str) -> None:
    def parse_url(text: str) -> str:
        if not text.startswith(("http://", "https://")):
            raise argparse.ArgumentTypeError("It must begin with http:// or https://.")
        return text.rstrip("/")

    help = f"the live app, for the links back to it; by default {fallback}{_DEFAULT_BASE_URL}"
    parser.add_argument("--app", type=parse_url, metavar="URL", help=help)


def _run_and_exit_on_user_error(command: Callable[[], None]) -> None:
    try:
        command()
    except USER_ERRORS as refusal:
        sys.exit(str(refusal))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}.")


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[Path | str]) -> None:
    """Raise `Refusal` if an output is an input file under any name. `inputs` may include URLs."""
    for output, source in product(outputs, inputs):
        with suppress(OSError):  # one of them is not an existing file
            if output.samefile(source):
                raise Refusal(f"{output} is an input of this command. Write to another file.")


def _check_options(
    options: argparse.Namespace, suffix: str, supported: Mapping[str, Sequence[str]]
) -> None:
    """Raise `Refusal` for an option that would have no effect on a file with this `suffix`."""
    for name in _EXPERIMENT_OPTIONS | _LESSON_OPTIONS:
        if vars(options)[name] is not None and suffix not in supported.get(name, ()):
            raise Refusal(f"--{name} does not apply to a {suffix} file of this link.")


def _write_output(file: Path, content: bytes | str) -> None:
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    print(file, flush=True)


def _build_content(options: argparse.Namespace) -> bytes | str:
    """Return the output file's content, in the format that its suffix selects."""
    suffix = options.file.suffix.lower()
    if suffix not in _SUFFIXES:
        raise Refusal(f"The file's name must end in one of: {' '.join(_SUFFIXES)}.")
    link_base_url = links.split_url(options.link)[0].rstrip("/").rpartition("/")[0]
    base_url = options.app or (
        link_base_url if link_base_url.startswith(("http://", "https://")) else _DEFAULT_BASE_URL
    )
    table = arguments.read_table_argument(options)
    if not is_lesson_source(options.link):
        if options.step is not None:
            raise Refusal("--step applies only to a lesson.")
        step = load_experiment(options.link)
    elif options.step is not None:
        step = _select_by_number(load_lesson(options.link).steps, options.step, "--step")
    else:
        return _build_lesson_content(load_lesson(options.link), suffix, base_url, table, options)

    _check_options(options, suffix, _EXPERIMENT_OPTIONS)
    state = create_settings_state(step.topic)
    state.replace_settings(step.link.raw_settings)
    for notice in arguments.apply_table_arguments(state, table, options.target):
        print(notice, file=sys.stderr)
    step = replace(
        step, link=replace(step.link, raw_settings=state.raw_settings, settings=state.settings)
    )
    chart_request = step.build_chart_request(table)
    if suffix == ".json":
        return serialisation.serialise_lesson(Lesson(steps=(step,)))
    if suffix == ".html":
        return _warn_about_user_data(build_experiment_html(step, chart_request, base_url), [step])
    if suffix[1:] in get_args(ImageFormat):
        return _build_image_content(chart_request, cast("ImageFormat", suffix[1:]), options)
    return _build_run_content(chart_request, suffix, options)


def _build_lesson_content(
    lesson: Lesson, suffix: str, base_url: str, table: Table | None, options: argparse.Namespace
) -> bytes | str:
    if suffix not in (".html", ".json", ".csv"):
        raise Refusal(
            f"A whole lesson is written as .html, .json or .csv. For {suffix}, add --step."
        )
    _check_options(options, suffix, _LESSON_OPTIONS)
    if suffix == ".json":
        return serialisation.serialise_lesson(lesson)
    if suffix == ".html":
        return _warn_about_user_data(build_lesson_html(lesson, base_url, table), lesson.steps)
    first, last = options.students or (1, 30)
    if not 0 <= first <= last < min(first + MAX_STUDENT_COUNT, SEED_FIELD.high + 1):
        raise Refusal(
            f"--students takes a range of up to {MAX_STUDENT_COUNT} data seeds, such as 1 30."
        )
    answer_keys, seeds = [], range(first, last + 1)
    for index, seed in enumerate(seeds):
        with SCHEDULER.open_subtask(index, len(seeds)):
            answer_keys.append(compute_answer_key(lesson, seed, table))
    return encode_csv(build_answers_table(lesson, answer_keys, base_url, for_spreadsheet=True))


def _build_image_content(
    chart_request: ChartRequest[Any], image_format: ImageFormat, options: argparse.Namespace
) -> bytes:
    chart_data = get_chart_data(chart_request)
    frames = range(chart_data.shape.frame_count)
    frame = chart_data.playback.idle_frame
    if options.frame is not None:
        frame = _select_by_number(frames, options.frame, "--frame", first=0)
    panels = range(chart_data.shape.panel_count)
    zoomed_panel = (
        ALL_PANELS if options.panel is None else _select_by_number(panels, options.panel, "--panel")
    )
    return export_chart_image(chart_data, image_format, ViewState(frame, zoomed_panel=zoomed_panel))


def _build_run_content(
    chart_request: ChartRequest[Any], suffix: str, options: argparse.Namespace
) -> bytes | str:
    experiment = pipeline.get_experiment_result(chart_request.request)
    runs = range(len(experiment.run_results))
    index = 0 if options.run is None else _select_by_number(runs, options.run, "--run")
    files = [
        file
        for file in list_export_files(
            chart_request.request, index, experiment.main_result.model.has_data
        )
        if file.file_name.endswith(suffix)
    ]
    if not files:
        raise Refusal(f"A formula has no data to write as {suffix}.")
    parts = {file.part: file for file in files}
    default_part = (
        options.file.stem if options.file.stem in parts else files[0].part
    )  # such as y.npy
    if (part := options.part or default_part) not in parts:
        raise Refusal(f"For {suffix}, this link has these parts: {', '.join(parts)}.")
    return parts[part].build_content()


def _select_by_number[T](items: Sequence[T], number: int, option: str, first: int = 1) -> T:
    """Return item `number`, counted from `first`. Raise `Refusal`, naming `option`, if invalid."""
    if not 0 <= number - first < len(items):
        raise Refusal(f"{option} must be from {first} to {len(items) + first - 1} here.")
    return items[number - first]


def _warn_about_user_data(page: str, steps: Sequence[LessonStep[Any]]) -> str:
    """Return `page`, and print a notice to stderr if any of `steps` uses the user's table."""
    if any(step.link.settings.source == USER_SOURCE for step in steps):
        print(USER_DATA_NOTICE, file=sys.stderr)
    return page
