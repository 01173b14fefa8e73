"""Check the report and the scene against the results, at settings other than the presets."""

from tests.support.experiments import (
    build_url_scene,
    get_headline_metrics,
    list_legend_texts,
    train_from_url,
)


def test_all_networks_have_metrics_and_omitted_fits_are_noted():
    url = "activation_comparison?shapes=8,16&seeds=1&epochs=1"
    assert {result.label for result in train_from_url(url).run_results} <= get_headline_metrics(
        url
    ).keys()
    assert "Fits: only the first 8 of 12 networks" in list_legend_texts(build_url_scene(url))
