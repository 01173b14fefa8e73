"""MLP fitting: a small network fits a curve, and the start decides how well."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

import pages.components.shell as shell
from data.dataset import Dataset
from data.regression import CURVES, curve
from engine.activations import ACTIVATIONS
from engine.arrays import Array
from engine.experiments import mlp_fitting as experiment
from engine.experiments.kinds import Choice, labels
from engine.experiments.mlp_fitting import MOST_EDITABLE, WEIGHT, Settings
from engine.experiments.presets.mlp_fitting import PRESETS, PUBLISHED, Published
from engine.experiments.settings import Changes, Schema, Stage
from engine.experiments.trials import Outcome, Trial
from engine.figures import figure, subscript
from engine.optimizers import Search
from engine.optimizers.search import TOLERANCE
from pages.charts import fitting
from pages.components import display, page, widgets, words
from pages.components.lab import Lab
from pages.components.report import Figure, Report, RunFigures
from pages.components.tables import TableUse, sources
from pages.components.text import plain
from pages.components.topic import Topic

TABLE_USE = TableUse()


def published(s: Settings) -> Published | None:
    """Optim.jl's result, if these are a lesson's settings."""
    training = partial(TOPIC.schema.up_to, Stage.TRAINING)
    same = (name for name in PUBLISHED if training(PRESETS[name].settings) == training(s))
    return PUBLISHED.get(next(same, ""))


def report(outcome: Outcome[Settings]) -> Report:
    s, main = outcome.settings, outcome.main
    quantity = "loss" if main.test_losses is None else "test loss"
    trials = outcome.trials
    if experiment.has_summed_test_loss(s, outcome.data):
        quantity, trials = "test loss per point", outcome.per_point().trials
    sentences = words.course(trials, f"median {quantity}" if s.starts > 1 else quantity)
    sentences += words.budget_notes(trials, s.axis)
    shared = []
    if printed := published(s):
        shared.append(Figure(f"printed_{s.start}", "Optim.jl's loss", figure(printed.loss, 7)))
        if figure(main.losses[-1, 0], 7) == figure(printed.loss, 7):
            sentences.append("Julia's Optim.jl printed the same, to every digit.")
        else:
            sentences.append(
                "Julia's Optim.jl printed a slightly different loss: see the Report tab."
            )
    runs = tuple(RunFigures.of(t, *_losses(t, s), *_ending(t)) for t in outcome.trials)
    return Report(" ".join(sentences), runs, tuple(shared))


def _losses(trial: Trial, s: Settings) -> list[Figure]:
    """A sum compares only with a sum over as many points, so it comes with its mean."""

    def middle(key: str, label: str, losses: Array, digits: int, large: bool = True) -> Figure:
        label = label.capitalize() if s.starts == 1 else f"Median {label}"
        return Figure(key, label, figure(words.median(losses[-1]), digits), large)

    means, rows = trial.per_point(), trial.plan.problem.n_rows
    key = f"sum_of_{rows}" if s.loss == "sse" else "training"
    if means.test_losses is None:
        figures = [middle(key, "loss", trial.losses, 7 if s.starts == 1 else 3)]
        if s.starts > 1:
            finals = np.nan_to_num(trial.losses[-1], nan=np.inf, posinf=np.inf)
            figures.append(Figure(f"best_{key}", "Best loss", figure(finals.min())))
            figures.append(Figure(f"worst_{key}", "Worst loss", figure(finals.max())))
        if s.loss == "sse":
            figures.append(middle("training", "training loss per point", means.losses, 4, False))
        return figures
    if s.loss == "sse":
        return [
            middle("test", "test loss per point", means.test_losses, 4),
            middle("training", "training loss per point", means.losses, 4),
            middle(key, f"training loss, summed over {rows:,} points", trial.losses, 7),
        ]
    return [
        middle("test", "test loss", means.test_losses, 4),
        middle("training", "training loss", means.losses, 7),
    ]


def _ending(trial: Trial) -> list[Figure]:
    run = trial.run
    if trial.plan.runs > 1:
        return [Figure("evaluations", "Most evaluations of a start", f"{run.evaluations.max():,}")]
    return [
        Figure("evaluations", "Evaluations", f"{run.evaluations[0]:,}"),
        Figure("stop", "Why it stopped", words.STOPS[run.stop_reasons[0]]),
    ]


def _say_whose(outcome: Outcome[Settings]) -> None:
    """For a tab that shows one start of one run."""
    s, main = outcome.settings, outcome.main
    if len(outcome.trials) > 1:
        st.caption(f"This is the main run, {main.label}.")
    if s.starts > 1:
        st.caption(f"This is seed {s.seed + main.best_start}, the bold start in the picture.")


@np.errstate(all="ignore")
def _run_report(trial: Trial) -> dict[str, str]:
    run, best = trial.run, trial.best_start
    params, losses = run.params[:, best], trial.losses[:, best]
    gradient = np.abs(trial.plan.objective.loss_and_gradient(params[-1:])[1]).max()
    rows = {
        "Why it stopped": words.STOPS[run.stop_reasons[best]],
        "Final training loss": figure(losses[-1], 7),
    }
    if len(run.steps) > 1 and run.steps[-2] == run.stop_steps[best] - 1:
        for name, values in (("β", params), ("loss", losses)):
            change = np.abs(values[-1] - values[-2]).max()
            relative = change / np.abs(values[-1]).max() if change else 0
            rows[f"Last change in {name}"] = f"{figure(change)} (relative {figure(relative)})"
    side = "≤" if gradient <= TOLERANCE else "above"
    against = f" ({side} the tolerance, {figure(TOLERANCE)})" * isinstance(run.optimizer, Search)
    return rows | {
        "Max abs gradient": figure(gradient) + against,
        "Iterations": f"{run.stop_steps[best]:,}",
        "Evaluations": f"{run.evaluations[best]:,}",
        "Seconds": figure(run.seconds, 2),
    }


def full_report(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    reports = {trial.label: _run_report(trial) for trial in outcome.trials}
    if printed := published(outcome.settings):
        reports["Optim.jl, as printed"] = {
            "Final training loss": figure(printed.loss, 7),
            "Evaluations": f"{printed.evaluations:,}",
        }
    rows = max(reports.values(), key=len)
    columns = {label: [each.get(row, "") for row in rows] for label, each in reports.items()}
    display.table({"": list(rows), **columns}, "How each run ended")
    if printed and printed.note:
        st.caption(printed.note)
    if outcome.settings.starts > 1:
        st.caption("Each column is the start with the lowest training loss, which is drawn bold.")


def _edit_start(
    lab: Lab[Settings], names: list[str], start: tuple[float, ...], end: tuple[float, ...]
) -> None:
    def typed(edits: Any) -> tuple[tuple[float, ...], list[str]]:
        """The start with the cells that could be read, and a message for each of the others."""
        values, messages = list(start), []
        for row, cells in edits["edited_rows"].items():
            text = cells.get("Start") or ""
            try:
                values[int(row)] = WEIGHT.read(text.replace("−", "-"))
            except ValueError:
                messages.append(
                    f"“{plain(text[:40])}” is not a number from {figure(WEIGHT.low)} to "
                    f"{figure(WEIGHT.high)}, so {plain(names[int(row)])} has not changed."
                )
        return tuple(values), messages

    def begin_at(values: tuple[float, ...]) -> None:
        lab.change(start="edited", weights=values)

    editable = lab.offers("start")
    st.markdown("**As one vector β.**" + (" Edit any starting value." if editable else ""))
    table = lab.controls.bind("weights", start, begin_at, read=lambda edits: typed(edits)[0])
    # As text, because a column of numbers drops what is typed with an exponent, such as 1e-3.
    cells = {"Start": [f"{v:.8g}" for v in start], "End": [figure(v, 8) for v in end]}
    widgets.preload_cell_editors()
    st.data_editor(
        pd.DataFrame({"β": names, **cells}),
        disabled=("β", "End") if editable else True,
        hide_index=True,
        key=table.key,
        alt="The starting and final weights",
    )
    with st.container():
        for message in typed(st.session_state[table.key])[1]:
            st.error(message)
    if editable and np.abs(end).max() <= WEIGHT.high:
        st.button(
            "Start again from the end", **lab.controls.button("onward", lambda: begin_at(end))
        )


def weights(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    main = outcome.main
    network, (start, end) = main.plan.problem.network, main.run.params[[0, -1], main.best_start]
    if network.n_params > MOST_EDITABLE:
        st.write(
            f"This network has {network.n_params:,} weights. Up to {MOST_EDITABLE} can be edited "
            "here; the Take away tab has them all."
        )
        return
    _say_whose(outcome)
    flat, layered = st.columns(2)
    with flat:
        _edit_start(lab, network.parameter_names, tuple(start.tolist()), tuple(end.tolist()))
    with layered:
        st.markdown("**As layers,** at the end.")
        for layer, (w, b) in enumerate(network.unpack(end), start=1):
            units = {f"W{subscript(layer)}": [", ".join(figure(v, 5) for v in row) for row in w]}
            units[f"b{subscript(layer)}"] = [figure(value, 5) for value in b]
            display.table(units, f"The weights and biases of layer {layer}")


def maths(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    s, main = outcome.settings, outcome.main
    model = "x"
    for layer in range(1, len(s.hidden) + 1):
        model = rf"f(W_{{{layer}}}\,{model} + b_{{{layer}}})"
    last, total = len(s.hidden) + 1, r"\sum" if s.loss == "sse" else r"\operatorname{mean}"
    activation = rf"\qquad f(z) = {ACTIVATIONS[s.activation].formula}" * bool(s.hidden)
    st.latex(rf"m(x) = W_{{{last}}}\,{model} + b_{{{last}}} {activation}")
    st.latex(rf"\text{{loss}} = {total} \big(m(x) - y\big)^2")
    xs = np.array([[1.0], [2.0], [3.0]])
    columns = {"": ["m(1)", "m(2)", "m(3)", "Training loss"]}
    best = main.best_start
    for label, record in (("At the start", 0), ("At the end", -1)):
        outputs = main.plan.predict(main.run.params[record, [best]], xs).ravel()
        columns[label] = [figure(value, 14) for value in (*outputs, main.losses[record, best])]
    display.table(columns, "The model's values at 1, 2 and 3")
    _say_whose(outcome)


def suited_to_table(s: Settings, data: Dataset) -> Changes:
    steps = 300 if len(data.y) <= 10_000 else 100
    training = {"optimizer": "lbfgs", "steps": steps, "start": "glorot", "starts": 1}
    return {"standardise": True, "loss": "mse", **training}


TOPIC = Topic(
    slug="mlp_fitting",
    title="MLP fitting",
    icon=":material/timeline:",
    question="Why does the start decide the fit?",
    blurb="Thirteen weights bend four sigmoids into a curve, or fail to. Change the start, see "
    "each unit's share, and watch a larger network overfit.",
    cover=(PRESETS["pretrained"].settings, 0),
    schema=Schema(
        Settings(), source={"kind": sources(TABLE_USE)}, target={"kind": Choice(labels(CURVES))}
    ),
    presets=PRESETS,
    lesson_data=lambda s: curve(s.target, s.points, s.noise, s.held_out, s.data_seed),
    table_use=TABLE_USE,
    suited_to_table=suited_to_table,
    plans=experiment.plans,
    picture=fitting.picture,
    report=report,
    tabs={"Report": full_report, "Weights": weights, "Maths": maths},
)


def render() -> None:
    page.show(TOPIC)


if __name__ == "__main__":
    shell.run()
