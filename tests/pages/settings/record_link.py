"""Append links to links_v1.json: python -m tests.pages.settings.record_link LINK..."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np

from pages.settings import links
from tests.support.experiments import build_url_request, train_from_url

LINKS_PATH = Path(__file__).with_name("links_v1.json")


def serialise_settings(schema, settings):
    """Return `settings` as JSON values, with link ids in place of field names."""
    values = {schema.get_link_id(name): value for name, value in asdict(settings).items()}
    if "differences" in values:
        values["differences"] = [
            (run, schema.get_link_id(name), value) for run, name, value in values["differences"]
        ]
    return json.loads(json.dumps(values))


def build_entry(url):
    """Return the canonical link, the settings and the final losses of `url`."""
    request = build_url_request(url)
    values = serialise_settings(request.topic.schema, request.settings)
    query = links.build_link_query(request.topic.schema, request.settings)
    return {
        "link": links.build_query_url(request.topic.slug, query),
        "settings": {link_id: values[link_id] for link_id in query if link_id in values},
        "losses": [
            float(np.median(result.evaluation_losses[-1]))
            for result in train_from_url(url).run_results
        ],
    }


if __name__ == "__main__":
    stored = LINKS_PATH.read_text(encoding="utf-8").rstrip().removesuffix("]").rstrip()
    added = "".join(f",\n{json.dumps(build_entry(url))}" for url in sys.argv[1:])
    LINKS_PATH.write_text(f"{stored}{added}\n]\n", encoding="utf-8")
