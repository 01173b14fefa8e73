"""Cost landscape: descent where the whole cost can be seen."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

import pages.components.shell as shell
from data.dataset import Dataset
from data.regression import three_points
from engine.experiments import cost_landscape as experiment
from engine.experiments.basins import UNSETTLED, find_basins
from engine.experiments.common import COORDINATE
from engine.experiments.cost_landscape import Settings, fits_data
from engine.experiments.presets.cost_landscape import PRESETS
from engine.experiments.settings import Changes, Schema
from engine.experiments.trials import Outcome, Trial
from engine.figures import figure
from engine.objective import unwrap
from pages.charts import landscape
from pages.components import page, words
from pages.components.lab import Lab
from pages.components.report import Figure, Report, RunFigures
from pages.components.tables import TableUse, sources
from pages.components.topic import Topic

TABLE_USE = TableUse()


def report(outcome: Outcome[Settings]) -> Report:
    s, trials = outcome.settings, outcome.trials
    if s.scan:
        return _scan_report(outcome)
    sentences = [*words.course(trials, "loss"), *words.budget_notes(trials, s.axis)]
    if outcome.study:
        sentences += _basins_found(outcome)
    runs = tuple(_figures(trial, s) for trial in trials)
    shared = (*_exact_answer(outcome.main), words.rate_limit(trials)) if fits_data(s) else ()
    return Report(" ".join(sentences), runs, shared)


def _figures(trial: Trial, s: Settings) -> RunFigures:
    plan, digits = trial.plan, 7 if fits_data(s) else 5
    end = zip(plan.parameter_names, plan.in_user_units(trial.run.final_params[0]), strict=True)
    return RunFigures.of(
        trial,
        Figure("loss", "Loss", figure(trial.losses[-1, 0], 5)),
        *(Figure(name, name, figure(value, digits)) for name, value in end),
        Figure("evaluations", "Evaluations", f"{trial.run.evaluations[0]:,}", not fits_data(s)),
    )


def _exact_answer(trial: Trial) -> tuple[Figure, ...]:
    plan = trial.plan
    exact = zip(plan.names, _tidy(plan.in_user_units(plan.quadratic.minimum)), strict=True)
    return tuple(Figure(name, f"Exact {name}", figure(value, 7)) for name, value in exact)


def _scan_report(outcome: Outcome[Settings]) -> Report:
    s, main = outcome.settings, outcome.main
    tried = np.round(main.run.params[0] + s.spacing * np.arange(s.steps + 1)[:, None], 12)
    best = tried[[main.plan.quadratic.loss(tried).argmin()]]
    slope, loss = main.plan.in_user_units(best).item(), main.plan.problem.loss(best).item()
    text = (
        f"Of {len(tried):,} slopes tried, W = {figure(slope, 5)} has the lowest loss, "
        f"{figure(loss, 5)}."
    )
    figures = Figure("loss", "Loss", figure(loss, 5)), Figure("W", "W", figure(slope, 7))
    return Report(text, (RunFigures.of(main, *figures),), _exact_answer(main))


def _basins_found(outcome: Outcome[Settings]) -> list[str]:
    (swarm,), ((left, right), _) = outcome.study, experiment.window(outcome.settings)
    basins = find_basins(unwrap(swarm.plan.objective), swarm.run, right - left)
    minima = "1 minimum" if len(basins.minima) == 1 else f"{len(basins.minima)} minima"
    found = (
        f"From {swarm.plan.runs:,} starts, **{swarm.label}** found {minima}; "
        f"{np.sum(basins.of_run == UNSETTLED):,} had not settled by the end, and "
        f"{swarm.run.diverged.sum():,} diverged."
    )
    if outcome.settings.edit == "noise":
        return [found, "The runs of the map have no noise in their gradients."]
    return [found]


def _tidy(values: np.ndarray) -> np.ndarray:
    """Without the rounding error that would show an exact zero as 10⁻¹⁶."""
    return np.where(np.abs(values) < 1e-14 * np.abs(values).max(), 0, values)


def maths(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    s = outcome.settings
    if not fits_data(s):
        st.markdown("The loss is this formula. Its gradient comes from the chain rule.")
        st.code(experiment.formula_of(s), language=None, wrap_lines=True)
        return
    bowl = outcome.main.plan.quadratic
    error = "W x + b - y" if s.surface == "line_bias" else "W x - y"
    st.latex(
        rf"\text{{loss}} = \operatorname{{mean}}\big(({error})^2\big) \qquad "
        r"\frac{\partial\,\text{loss}}{\partial W} = "
        rf"2 \operatorname{{mean}}\big(({error})\,x\big)"
    )
    curvature = bowl.eigen[0][0]
    st.markdown(
        f"The steepest curvature is λ = {figure(curvature, 5)}. A step of plain descent at rate η "
        "multiplies the distance to the bottom, in that direction, by 1 − ηλ. So rate 1/λ = "
        f"{figure(bowl.rate_limit / 2, 4)} lands there at once, and any rate above 2/λ = "
        f"{figure(bowl.rate_limit, 4)} diverges."
    )


@np.errstate(all="ignore")
def table(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    s, main = outcome.settings, outcome.main
    params, objective = main.run.params[:, 0], main.plan.objective
    names = main.plan.parameter_names
    columns = {
        "Step": main.run.steps,
        "Loss": main.losses[:, 0],
        **dict(zip(names, main.plan.in_user_units(params).T, strict=True)),
    }
    if s.surface == "line":
        x, y = main.plan.problem.x[:, 0], main.plan.problem.y
        columns["2·mean((W·x − y)·x)"] = [2 * np.mean((w * x - y) * x) for w in params[:, 0]]
    for label, source in (("Computed", unwrap(objective)), ("Edited", objective)):
        if label == "Computed" or source is not unwrap(objective):
            gradients = np.concatenate([source.loss_and_gradient(p[None])[1] for p in params])
            columns |= {f"{label} ∂/∂{name}": g for name, g in zip(names, gradients.T, strict=True)}
    cells = pd.DataFrame({name: [figure(v, 7) for v in values] for name, values in columns.items()})
    st.dataframe(cells, hide_index=True, alt="The loss, parameters and gradient at each step")
    if len(outcome.trials) > 1:
        st.caption(f"This table is of the main run, {main.label}.")
    if s.standardise:
        st.caption("The parameters are in your units; the gradients are in standardised ones.")


def start_at(lab: Lab[Settings], x: float, y: float) -> None:
    x, y = np.clip([x, y], COORDINATE.low, COORDINATE.high).tolist()
    point = {"x0": x} if lab.settings.surface == "line" else {"x0": x, "y0": y}
    lab.change(random_start=False, **point)


def takes_clicks(lab: Lab[Settings]) -> bool:
    s = lab.settings
    start = ["x0"] if s.surface == "line" else ["x0", "y0"]
    return s.view != "3d" and not s.scan and lab.offers(*start)


def suited_to_table(s: Settings, data: Dataset) -> Changes:
    return {"surface": "line_bias", "standardise": True, "x0": 0.0, "y0": 0.0, "rate": 0.1}


TOPIC = Topic(
    slug="cost_landscape",
    title="Cost landscape",
    icon=":material/landscape:",
    question="How does descent find the lowest loss, also called cost?",
    blurb="Roll down a parabola one step at a time, and find the rate that breaks it. Then race "
    "optimizers over ravines, saddles and formulas of your own.",
    cover=(replace(PRESETS["ravine"].settings, arrows=False), 0),
    schema=Schema(Settings(), source={"kind": sources(TABLE_USE)}),
    presets=PRESETS,
    lesson_data=lambda s: three_points(s.data_seed),
    table_use=TABLE_USE,
    suited_to_table=suited_to_table,
    plans=experiment.plans,
    studies={"basins": experiment.basin_plans},
    picture=landscape.picture,
    report=report,
    tabs={"Maths": maths, "Table": table},
    draws_pinned=lambda s: s.view != "basins" and not s.scan,
    on_click=start_at,
    takes_clicks=takes_clicks,
    dependents={"surface": experiment.suited_to_surface},
)


def render() -> None:
    page.show(TOPIC)


if __name__ == "__main__":
    shell.run()
