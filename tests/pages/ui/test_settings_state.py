"""Settings persist across other changes, uploads, reloads and navigation."""

from dataclasses import replace

import pytest

from pages.settings import links
from pages.text.escaping import escape_markdown
from pages.topics import TOPICS
from tests.support.app_driver import (
    click_chart,
    click_player_button,
    click_widget,
    find_widget,
    get_app_query,
    get_page_metrics,
    get_page_settings,
    get_page_state,
    get_page_text,
    has_widget,
    navigate_to_page,
    open_tab,
    set_widget_value,
    upload_files,
)

LINE_FILE = ("line.csv", b"a,b\n10,20\n14,28\n15,30\n")
WEIGHTS = ",".join(map(str, range(13)))


@pytest.mark.parametrize(
    ("slug", "query", "name", "new_value", "old_value"),
    [
        ("cost_landscape", "surface=rosenbrock&rate=0.001", "optimizer", "lbfgs", "gd"),
        ("cost_landscape", "surface=formula&formula=x^4&x0=1", "surface", "ravine", "formula"),
        ("cost_landscape", "rate=0.07&x0=2&steps=9", "source", "iris", "lesson"),
        ("gd_variants", "batch=7&sampling=segments&seed=3", "optimizer", "lbfgs", "gd"),
        ("gd_variants", "optimizer=momentum&momentum=0.5", "optimizer", "adam", "momentum"),
        ("gd_variants", "batch=7&rate=0.02&show=optimizer,rate", "optimizer", "lbfgs", "gd"),
        ("gd_variants", "batch=7&steps=9&data_seed=4&show=source", "source", "iris", "lesson"),
        ("mlp_fitting", f"steps=5&start=edited&weights={WEIGHTS}", "start", "he", "edited"),
        ("mlp_fitting", f"steps=5&start=edited&weights={WEIGHTS}", "hidden.width", 5, 4),
        ("mlp_fitting", "steps=5&start=good", "hidden.width", 5, 4),
        ("mlp_fitting", "steps=5&start=he&hidden=7-3-2", "hidden.depth", 0, 3),
        ("classifier_2d", "epochs=2&added=1:1:0&probe=0,0", "shape", "xor", "moons"),
        ("classifier_2d", "epochs=2&added=1:1:0&hidden=3-3", "source", "iris", "lesson"),
    ],
)
def test_reverting_change_restores_run(open_page, slug, query, name, new_value, old_value):
    app = open_page(slug, **dict(pair.split("=") for pair in query.split("&")))
    before = get_page_settings(app, slug), get_page_metrics(app)
    set_widget_value(app, slug, name, new_value)
    assert get_page_settings(app, slug) != before[0]
    set_widget_value(app, slug, name, old_value)
    assert (get_page_settings(app, slug), get_page_metrics(app)) == before


def test_reload_keeps_inapplicable_value(open_page):
    app = open_page("gd_variants", rate="0.002", batch="7", show="optimizer")
    set_widget_value(app, "gd_variants", "optimizer", "lbfgs")
    reloaded = open_page("gd_variants", **get_app_query(app))
    set_widget_value(reloaded, "gd_variants", "optimizer", "gd")
    assert (
        get_page_settings(reloaded, "gd_variants").learning_rate,
        get_app_query(reloaded)["batch"],
    ) == (
        0.002,
        "7",
    )


def test_remark_lists_dependent_changes(open_page):
    app = open_page("mlp_fitting", steps="5")
    set_widget_value(app, "mlp_fitting", "hidden.width", 5)
    assert "Also changed:** Initialisation → Spread across the data" in get_page_text(app)
    set_widget_value(app, "mlp_fitting", "steps", 6)
    assert "Also changed" not in get_page_text(app)


def test_fix_keeps_inapplicable_raw_value(open_page):
    app = open_page("cost_landscape", rate="0.3", optimizer="gd", momentum="0.5")
    click_widget(app, "cost_landscape", "fix")
    assert (get_page_metrics(app)["W"], get_app_query(app)["momentum"]) == ("1", "0.5")


def test_invalid_text_stays_in_input(open_page):
    app = open_page("activation_comparison", epochs="1", seeds="1", shapes="3")
    set_widget_value(app, "activation_comparison", "shapes", "3, 4-x")
    set_widget_value(app, "activation_comparison", "epochs", 2)
    assert find_widget(app, "activation_comparison", "shapes").value == "3, 4-x"
    assert "whole numbers" in app.sidebar.error[0].value
    assert get_page_settings(app, "activation_comparison").other_hidden_sizes == ((3,),)


def test_url_keeps_settings_while_awaiting_table(open_page):
    app = open_page("cost_landscape", source="own", columns="0,1", rate="0.002", steps="7")
    assert not get_page_metrics(app)
    set_widget_value(app, "cost_landscape", "steps", 8)
    reloaded = open_page("cost_landscape", **get_app_query(app))
    upload_files(reloaded, LINE_FILE)
    settings = get_page_settings(reloaded, "cost_landscape")
    assert (settings.learning_rate, settings.steps, get_page_metrics(reloaded)["Exact W"]) == (
        0.002,
        8,
        "2",
    )


@pytest.mark.parametrize("view_query", [{}, {"show": "rate"}])
def test_link_settings_survive_mismatched_upload(open_page, view_query):
    app = open_page(
        "cost_landscape", source="own", columns="0,1", rate="0.002", steps="7", **view_query
    )
    linked = get_page_settings(app, "cost_landscape")
    upload_files(app, ("wrong.csv", b"p,q,r\n5,k,9\n7,m,2\n"))
    click_widget(app, "cost_landscape", "remove")
    assert app.info
    upload_files(app, ("wrong.csv", b"p,q,r\n5,1,9\n7,3,2\n"))
    upload_files(app, LINE_FILE)
    assert (get_page_settings(app, "cost_landscape"), get_page_metrics(app)["Exact W"]) == (
        linked,
        "2",
    )


def test_table_revision_keeps_settings_on_all_pages(open_page):
    app = open_page("cost_landscape", v="1")
    upload_files(app, LINE_FILE)
    set_widget_value(app, "cost_landscape", "steps", 50)
    navigate_to_page(app, "gd_variants")
    set_widget_value(app, "gd_variants", "optimizer", "adam")
    upload_files(app, ("line.csv", b"a,b\n10,30\n14,42\n15,45\n"))
    assert get_page_settings(app, "gd_variants").optimizer == "adam"
    navigate_to_page(app, "cost_landscape")
    assert (get_page_settings(app, "cost_landscape").steps, get_page_metrics(app)["Exact W"]) == (
        50,
        "3",
    )


def test_run_selection_survives_run_change(open_page):
    app = open_page("gd_variants", rivals="gd:0.001:0")
    open_tab(app, "gd_variants", "step")
    set_widget_value(app, "gd_variants", "step.trial", 1)
    set_widget_value(app, "gd_variants", "rivals.0.rate", 0.002)
    assert "(0.002)" in app.latex[0].value


def test_upload_does_not_affect_modified_page(open_page):
    app = open_page("gd_variants", data_seed="7", show="data_seed")
    expected = get_page_settings(app, "gd_variants"), get_page_metrics(app)
    navigate_to_page(app, "cost_landscape")
    upload_files(app, LINE_FILE)
    navigate_to_page(app, "gd_variants")
    assert (get_page_settings(app, "gd_variants"), get_page_metrics(app)) == expected
    navigate_to_page(app, "mlp_fitting")  # an unmodified page adopts the table
    assert get_page_settings(app, "mlp_fitting").source == "own"


def test_page_loads_newer_table_only_on_request(open_page):
    app = open_page("cost_landscape", v="1")
    upload_files(app, LINE_FILE)
    navigate_to_page(app, "gd_variants")
    upload_files(app, ("other.csv", b"c,d\n10,30\n14,42\n15,45\n"))
    navigate_to_page(app, "cost_landscape")
    assert get_page_metrics(app)["Exact W"] == "2"
    click_widget(app, "cost_landscape", "use_newest")
    assert get_page_metrics(app)["Exact W"] == "3"


@pytest.mark.parametrize(
    ("slug", "query", "setting", "editable"),
    [
        ("cost_landscape", {}, "x0", "x0"),
        ("gd_variants", {"view": "map", "optimizer": "momentum"}, "learning_rate", "rate,momentum"),
    ],
)
def test_chart_click_changes_only_editable_settings(open_page, slug, query, setting, editable):
    for show, is_changed in (("data_seed", False), (editable, True)):
        app = open_page(slug, show=show, **query)
        click_chart(app, slug, 0.125, 0.5)
        assert (getattr(get_page_settings(app, slug), setting) == 0.125) == is_changed


def test_restricted_link_hides_weight_editor(open_page):
    app = open_page("mlp_fitting", steps="5", show="data_seed")
    open_tab(app, "mlp_fitting", "weights")
    assert "Edit any" not in get_page_text(app)
    assert not has_widget(app, "mlp_fitting", "start_from_end")


def test_requests_hold_no_results_between_reruns(open_page):
    app = open_page("cost_landscape", v="1")
    click_player_button(app, "cost_landscape", "pin")
    set_widget_value(app, "cost_landscape", "rate", 0.02)
    state = get_page_state(app, "cost_landscape")
    assert not state.pinned_request._memo
    assert not state.request._memo


def test_remove_comparison_run_renumbers_overrides(open_page):
    app = open_page("gd_variants", optimizer="momentum", steps="9")
    for _ in range(2):
        click_widget(app, "gd_variants", "rivals.add")
    set_widget_value(app, "gd_variants", "rivals.1.differs", ["momentum"])
    set_widget_value(app, "gd_variants", "rivals.1.momentum.typed", 0.25)
    click_widget(app, "gd_variants", "rivals.0.of_2.remove")
    assert get_app_query(app)["differences"] == "1:momentum:0.25"
    set_widget_value(app, "gd_variants", "rivals.0.differs", [])
    assert get_app_query(app)["differences"] == ""


def test_next_continues_from_last_preset(open_page):
    app, presets = (
        open_page("cost_landscape", v="1"),
        list(TOPICS["cost_landscape"].presets.values()),
    )
    click_widget(app, "cost_landscape", "next")
    set_widget_value(app, "cost_landscape", "steps", 7)
    click_widget(app, "cost_landscape", "next")
    assert get_page_settings(app, "cost_landscape") == presets[3].settings


def test_next_continues_from_nearest_preset(open_page):
    topic = TOPICS["cost_landscape"]
    changed = replace(topic.presets["ravine"].settings, learning_rate=0.05)
    app = open_page("cost_landscape", **links.build_link_query(topic.schema, changed))
    click_widget(app, "cost_landscape", "next")
    names = list(topic.presets)
    assert (
        topic.find_matching_preset(get_page_settings(app, "cost_landscape"))
        == names[names.index("ravine") + 1]
    )


def test_edited_weights_are_stored_per_network(open_page):
    slug = "mlp_fitting"
    app = open_page(slug, steps="5", start="edited", weights=WEIGHTS)
    at_four_units = get_page_settings(app, slug)
    set_widget_value(app, slug, "hidden.width", 5)
    open_tab(app, slug, "weights")
    click_widget(app, slug, "start_from_end")
    at_five_units = get_page_settings(app, slug)
    assert len(at_five_units.edited_weights) == 16
    for width, expected in ((4, at_four_units), (5, at_five_units)):
        set_widget_value(app, slug, "hidden.width", width)
        assert get_page_settings(app, slug) == expected


@pytest.mark.parametrize(
    ("slug", "query", "name", "new_value", "old_value"),
    [
        ("generalisation", "epochs=9&rate_changes=3:0.5", "task", "rare", "curve"),
        ("generalisation", "epochs=9&schedule=cosine&restart=4", "task", "rare", "curve"),
        ("gd_variants", "rate_changes=3:0.5", "source", "iris", "lesson"),
        ("cost_landscape", "surface=ravine&rate_changes=3:0.5", "surface", "saddle", "ravine"),
        ("cost_landscape", "sweep=rate&sweep_range=0.1,0.2", "surface", "rosenbrock", "line"),
    ],
)
def test_task_specific_values_are_scoped_to_task(
    open_page, slug, query, name, new_value, old_value
):
    app = open_page(slug, **dict(pair.split("=") for pair in query.split("&")))
    before = get_page_settings(app, slug)
    link_id = query.rpartition("&")[2].partition("=")[0]
    scoped_name = TOPICS[slug].schema.names_by_link_id[link_id]
    set_widget_value(app, slug, name, new_value)
    assert not getattr(get_page_settings(app, slug), scoped_name)
    label = TOPICS[slug].schema.settings[scoped_name].label
    assert escape_markdown(label) in get_page_text(app)  # in the "Also changed" remark
    set_widget_value(app, slug, name, old_value)
    assert get_page_settings(app, slug) == before


def test_sweep_range_is_not_restored_on_another_surface(open_page):
    slug = "cost_landscape"
    app = open_page(slug, sweep="rate", sweep_range="0.1,0.2")
    for name, value in (("sweep", "none"), ("surface", "rosenbrock"), ("sweep", "rate")):
        set_widget_value(app, slug, name, value)
    assert get_page_settings(app, slug).sweep_range == ()
