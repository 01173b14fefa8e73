"""2D classifier: a network learns to divide the plane between classes."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

import pages.components.shell as shell
from data.dataset import Dataset
from data.shapes import SHAPES, shape
from engine.experiments import classifier_2d as experiment
from engine.experiments.classifier_2d import MOST_ADDED, AddedPoint, Settings
from engine.experiments.common import COORDINATE, uses_lesson_data
from engine.experiments.kinds import Choice, labels
from engine.experiments.presets.classifier_2d import PRESETS
from engine.experiments.settings import Changes, Schema
from engine.experiments.trials import Outcome
from engine.figures import counted, figure, percent
from engine.losses import softmax
from pages.charts import classifier
from pages.components import display, page, pipeline, widgets, words
from pages.components.lab import Lab
from pages.components.report import Figure, Report, RunFigures
from pages.components.tables import TableUse, sources
from pages.components.text import plain
from pages.components.topic import Topic

TABLE_USE = TableUse(fewest_features=2, most_features=2, classify=True)
CLICK_ACTION, CLASSIFY = "click_action", -1  # the option holds the class to add, or CLASSIFY


@np.errstate(all="ignore")
def report(outcome: Outcome[Settings]) -> Report:
    s, main = outcome.settings, outcome.main
    plan, params = main.plan, main.run.final_params
    sets = {"training": (plan.problem, main.losses)}
    if plan.held_out and main.test_losses is not None:
        sets["test"] = (plan.held_out, main.test_losses)
    figures, scores = [], []
    for name, (problem, losses) in sets.items():
        accuracy = problem.accuracy(params)[0]
        figures += [
            Figure(f"{name}_loss", f"{name.capitalize()} loss", figure(losses[-1, 0], 4)),
            Figure(f"{name}_accuracy", f"{name.capitalize()} accuracy", percent(accuracy)),
        ]
        scores.append(f"{round(accuracy * problem.n_rows):,} of {problem.n_rows:,} {name} points")
    epochs = counted(round(main.progress("epochs")[-1], 1), "epoch")
    sentences = [
        f"After {epochs}, the network gets {' and '.join(scores)} right.",
        *words.troubles([main]),
    ]
    if len(s.probe) == 2:
        chances = softmax(np.nan_to_num(plan.predict(params, np.array([s.probe]))))[0, 0]
        name = plain(outcome.data.class_names[chances.argmax()])
        where = ", ".join(figure(value, 4) for value in s.probe)
        sentences.append(
            f"It puts ({where}) in class **{name}**, with probability {percent(chances.max())}."
        )
    return Report(" ".join(sentences), (RunFigures.of(main, *figures),))


@np.errstate(all="ignore")
def log(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    main = outcome.main
    epochs = main.progress("epochs")
    kept = np.isin(epochs, [*experiment.report_epochs(outcome.settings), epochs[-1]])
    columns = {"Epoch": [figure(epoch, 6) for epoch in epochs[kept]]}
    for name, problem, losses in (
        ("Training", main.plan.problem, main.losses),
        ("Test", main.plan.held_out, main.test_losses),
    ):
        if problem and losses is not None:
            columns[f"{name} loss"] = [figure(loss, 4) for loss in losses[kept, 0]]
            columns[f"{name} accuracy"] = list(
                map(percent, problem.accuracy(main.run.params[kept, 0]))
            )
    display.table(columns, "The loss and accuracy as training goes on")


def confusion(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    plan, names = outcome.main.plan, [plain(name) for name in outcome.data.class_names]
    sets = {"Training points": plan.problem, "Test points": plan.held_out}
    for column, (title, problem) in zip(st.columns(2), sets.items(), strict=True):
        if problem is None:
            column.caption(
                "Set a test share under Data to score points that the network has not seen."
            )
            continue
        counts = experiment.confusion(problem, outcome.main.run.final_params)
        columns = {title: [f"Truly {name}" for name in names]}
        for guess, name in enumerate(names):
            columns[f"Called {name}"] = [
                f"**{n:,}**" if truth == guess else f":orange-background[{n:,}]" if n else "0"
                for truth, n in enumerate(counts[:, guess])
            ]
        with column:
            display.table(columns, f"The confusion matrix of the {title.lower()}")


def classify_a_point(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    data = outcome.data
    point = outcome.settings.probe
    if len(point) != 2:
        point = tuple(float(f"{value:.3g}") for value in np.median(data.x, axis=0))

    def move(axis: int, value: float) -> None:
        now = lab.settings.probe if len(lab.settings.probe) == 2 else point
        lab.change(probe=(*now[:axis], value, *now[axis + 1 :]))

    for axis, column in enumerate(st.columns(4)[:2]):
        with column:
            label = plain(data.feature_names[axis])
            widgets.number(
                lab,
                f"probe.{axis}",
                label,
                COORDINATE,
                point[axis],
                partial(move, axis),
                typed=True,
            )
    with np.errstate(all="ignore"):
        logits = outcome.main.plan.predict(outcome.main.run.final_params, np.array([point]))[0, 0]
        chances = softmax(np.nan_to_num(logits))
    columns = {
        "Class": [plain(name) for name in data.class_names],
        "Logit z": [figure(z, 4) for z in logits],
        "Probability: softmax(z)": [percent(chance) for chance in chances],
    }
    display.table(columns, "The probability of each class at the chosen point")


def click_controls(lab: Lab[Settings]) -> None:
    try:
        names = pipeline.dataset(lab.request).class_names
    except pipeline.REFUSALS:
        return  # the page says why
    actions = {
        CLASSIFY: "Classifies the point",
        **{i: f"Adds a point of {name}" for i, name in enumerate(names)},
    }
    help = "An added point joins the training data, and the network trains again."
    widgets.option_menu(lab, CLICK_ACTION, "A click", actions, help=help)
    if added := len(lab.settings.added):
        remove = lab.controls.button("remove_added", lambda: lab.change(added=()))
        st.button(f"Remove {counted(added, 'added point')}", **remove)


def click(lab: Lab[Settings], x1: float, x2: float) -> None:
    label, added = lab.options.get(CLICK_ACTION, CLASSIFY), lab.settings.added
    if label == CLASSIFY:
        lab.change(probe=(x1, x2))
    elif len(added) < MOST_ADDED:
        lab.change(added=(*added, AddedPoint(x1, x2, label)))
    else:
        lab.remark = f"Up to {MOST_ADDED} points can be added."


def no_clicks(s: Settings) -> Changes:
    """Points that were clicked on one data set mean nothing on another."""
    return {"added": (), "probe": ()}


def suited_to_table(s: Settings, data: Dataset) -> Changes:
    rows = len(data.all_y)
    batch, epochs = (0, 300) if rows <= 2000 else (rows // 20, 20)
    return {
        "standardise": True,
        "hidden": (16,),
        "optimizer": "adam",
        "rate": 0.03,
        "batch": batch,
        "epochs": epochs,
        "test_share": 0.25 if rows >= 40 else 0.0,
    }


def _is_drawn_at_random(s: Settings) -> bool:
    return uses_lesson_data(s) and SHAPES[s.shape].random


TOPIC = Topic(
    slug="classifier_2d",
    title="2D classifier",
    icon=":material/scatter_plot:",
    question="How does a network draw a border?",
    blurb="Watch decision regions form round moons, rings and spirals. Look inside every unit, "
    "add points by clicking, and see the plane being bent.",
    cover=(replace(PRESETS["spiral"].settings, points=300, test_share=0.0, epochs=300), 0),
    schema=Schema(
        Settings(),
        source={"kind": sources(TABLE_USE)},
        shape={"kind": Choice(labels(SHAPES))},
        classes={"applies": lambda s: uses_lesson_data(s) and SHAPES[s.shape].many_classes},
        points={"applies": _is_drawn_at_random},
        noise={"applies": _is_drawn_at_random},
        data_seed={"applies": lambda s: _is_drawn_at_random(s) or s.test_share > 0},
    ),
    presets=PRESETS,
    lesson_data=lambda s: shape(s.shape, s.points, s.classes, s.noise, s.data_seed),
    table_use=TABLE_USE,
    suited_to_table=suited_to_table,
    plans=experiment.plans,
    picture=classifier.picture,
    report=report,
    tabs={"Log": log, "Confusion": confusion, "Classify a point": classify_a_point},
    on_click=click,
    takes_clicks=lambda lab: True,  # classifying a point changes no run, so any link allows it
    dependents=dict.fromkeys(("shape", "source", "columns"), no_clicks),
    extra_controls=click_controls,
)


def render() -> None:
    page.show(TOPIC)


if __name__ == "__main__":
    shell.run()
