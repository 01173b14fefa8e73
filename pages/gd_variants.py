"""GD variants: batch, stochastic and mini-batch descent, beside the exact answer."""

from dataclasses import replace

import numpy as np
import streamlit as st

import pages.components.shell as shell
from data.dataset import Dataset
from data.reading import MAX_COLUMNS
from data.regression import plane
from engine.diagnosis.finding import round_down, round_up
from engine.experiments import gd_variants as experiment
from engine.experiments.common import RATE
from engine.experiments.gd_variants import Settings
from engine.experiments.presets.gd_variants import PRESETS
from engine.experiments.settings import Changes, Schema
from engine.experiments.trials import Outcome, Trial
from engine.figures import figure, subscript
from engine.optimizers import FixedRate
from pages.charts import variants
from pages.components import display, page, words
from pages.components.lab import Lab
from pages.components.report import Figure, Report, RunFigures
from pages.components.tables import TableUse, sources
from pages.components.text import plain
from pages.components.topic import Topic

TABLE_USE = TableUse(most_features=MAX_COLUMNS)


def report(outcome: Outcome[Settings]) -> Report:
    s, main, trials = outcome.settings, outcome.main, outcome.trials
    sentences = [*words.course(trials, "loss"), *words.budget_notes(trials, s.axis)]
    if len(trials) == 1:
        sentences += _ups_and_downs(main)
    if s.view == "sweep":
        sentences += _sweep_result(outcome.study[0])
    if s.view == "map" and not experiment.place_on_map(s, main.plan):
        sentences.append(
            f"**{main.label}** with your settings is not on the map, which shows Momentum with "
            "all the data in each step and no learning-rate schedule, up to a learning rate of "
            f"{figure(experiment.MAP_REACH * main.plan.quadratic.rate_limit)}."
        )
    bowl = main.plan.quadratic
    shared = (
        Figure("least", "Least possible", figure(bowl.least * main.plan.loss_unit, 4)),
        Figure("condition", "Condition number", figure(bowl.condition_number)),
        words.rate_limit(trials),
    )
    return Report(" ".join(sentences), tuple(map(_figures, trials)), shared)


def _figures(trial: Trial) -> RunFigures:
    thetas = trial.plan.coefficients(trial.run.final_params[0])[:3]
    return RunFigures.of(
        trial,
        Figure("loss", "Loss", figure(trial.losses[-1, 0], 4)),
        *(Figure(f"theta{i}", f"θ{subscript(i)}", figure(v, 5)) for i, v in enumerate(thetas)),
    )


def _ups_and_downs(trial: Trial) -> list[str]:
    run, losses = trial.run, trial.losses[:, 0]
    if run.still_growing[0] and 0 < losses.argmin() < len(losses) - 1:
        return [f"Its lowest was {figure(losses.min())}, at step {run.steps[losses.argmin()]:,}."]
    if trial.plan.batches and not run.diverged[0]:
        late = losses[run.steps >= 0.75 * run.steps[-1]]
        return [
            f"Over the last quarter it ranged from {figure(late.min())} to {figure(late.max())}."
        ]
    return []


def _sweep_result(sweep: Trial) -> list[str]:
    run, best, lowest = sweep.run, experiment.best_rates(sweep), figure(sweep.losses[-1].min())
    assert isinstance(run.optimizer, FixedRate)
    if len(best) == 1:
        result = (
            f"In the sweep of plain batch descent, learning rate {figure(best[0])} has the lowest "
            f"loss, {lowest}."
        )
    else:
        result = (
            f"In the sweep of plain batch descent, {len(best)} learning rates from "
            f"{figure(best[0])} to {figure(best[-1])} tie for the lowest loss, {lowest}."
        )
    rising = np.asarray(run.optimizer.learning_rate)[run.diverged | run.still_growing]
    if not len(rising):
        return [result]
    return [result, f"The lowest learning rate at which the loss grows is {figure(rising[0])}."]


def exact_answer(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    plan, names = outcome.main.plan, ["intercept", *map(plain, outcome.data.feature_names)]
    bowl = plan.quadratic
    answers = {"Least squares": (plan.coefficients(bowl.minimum), bowl.least * plan.loss_unit)}
    for trial in outcome.trials:
        answers[trial.label] = (plan.coefficients(trial.run.final_params[0]), trial.losses[-1, 0])
    columns = {"": [*(f"θ{subscript(i)}: {name}" for i, name in enumerate(names)), variants.ERROR]}
    columns |= {
        label: [figure(v, 7) for v in (*thetas, error)]
        for label, (thetas, error) in answers.items()
    }
    display.table(columns, "The exact least-squares answer beside each run's")


def maths(lab: Lab[Settings], outcome: Outcome[Settings]) -> None:
    bowl, summed = outcome.main.plan.quadratic, outcome.settings.gradient == "summed"
    factor = "2" if summed else r"\frac{2}{|B|}"
    st.latex(
        rf"g = {factor} \sum_{{i \in B}} (\theta \cdot x_i - y_i)\,x_i \qquad "
        r"\text{gradient descent: } \theta \leftarrow \theta - \eta\,g"
    )
    curvatures = ", ".join(figure(value, 4) for value in bowl.eigen[0][:6]) + " …" * (
        bowl.n_params > 6
    )
    st.markdown(
        f"B is the batch, and each x starts with a 1, for θ₀. The {'summed' if summed else 'mean'} "
        f"squared error is a bowl with curvatures λ = {curvatures}. After k steps of plain "
        "batch descent, the loss above the least is"
    )
    st.latex(r"\sum_i c_i\,(1 - \eta \lambda_i)^{2k}")
    st.markdown(
        f"The steepest λ limits its learning rate to 2/λ = {figure(bowl.rate_limit, 4)}, and the "
        "flattest sets its speed. Their ratio, the condition number, is "
        f"{figure(bowl.condition_number)}."
    )


def try_settings(lab: Lab[Settings], rate: float, momentum: float) -> None:
    rate, momentum = min(max(rate, RATE.low), RATE.high), min(round(momentum, 2), 0.99)
    lab.change(optimizer="momentum", rate=rate, momentum=momentum, batch=0, schedule="constant")


def takes_clicks(lab: Lab[Settings]) -> bool:
    s = lab.settings
    return (
        s.view == "map"
        and lab.offers("rate", "momentum")
        and (s.optimizer == "momentum" or lab.offers("optimizer"))
        and (s.batch == 0 or lab.offers("batch"))
        and (s.schedule == "constant" or lab.offers("schedule"))
    )


def suited_to_table(s: Settings, data: Dataset) -> Changes:
    """Batch descent at half the largest stable rate, for long enough to get the digits right."""
    plain: Changes = {"standardise": True, "batch": 0, "gradient": "averaged", "rivals": ()}
    bowl = experiment.plans(replace(s, **plain), data)[0].quadratic
    curvatures = bowl.eigen[0]
    rate = round_down(bowl.rate_limit / 2)
    slowest = rate * curvatures[curvatures > 1e-12 * curvatures[0]].min()
    affordable = max(20, 2e8 / data.x.size)
    steps = round_up(min(max(20 / slowest, 20), 10_000, affordable))
    return {**plain, "optimizer": "gd", "rate": rate, "steps": steps}


TOPIC = Topic(
    slug="gd_variants",
    title="GD variants",
    icon=":material/route:",
    question="How many examples should each step look at?",
    blurb="Fit a plane with all the data, one point or ten at a time, beside the exact answer. "
    "See where the noise comes from, and why the rate has a limit.",
    cover=(replace(PRESETS["cloud"].settings, batch=2, steps=150, cloud=False), 0),
    schema=Schema(Settings(), source={"kind": sources(TABLE_USE)}),
    presets=PRESETS,
    lesson_data=lambda s: plane(s.data_seed),
    table_use=TABLE_USE,
    suited_to_table=suited_to_table,
    plans=experiment.plans,
    studies={"sweep": experiment.sweep_plans, "map": experiment.map_plans},
    picture=variants.picture,
    report=report,
    tabs={"Exact answer": exact_answer, "Maths": maths},
    draws_pinned=lambda s: s.view != "sweep",
    on_click=try_settings,
    takes_clicks=takes_clicks,
)


def render() -> None:
    page.show(TOPIC)


if __name__ == "__main__":
    shell.run()
