"""The rules of docs/architecture.md: imports are layered, and each topic has one package."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from pages.lessons import serialisation
from pages.topics import TOPIC_SLUGS

ROOT = Path(__file__).parents[1]

# The project packages that each package may import, besides itself.
BASE = {"engine", "data", "pages.runtime", "pages.text"}
CORE = BASE | {"pages.charts", "pages.settings", "pages.experiments"}
FEATURES = CORE | {"pages.plots", "pages.sweeps", "pages.advice", "pages.lessons"}
ALLOWED_IMPORTS = {
    "engine": set(),
    "data": set(),
    "pages.runtime": set(),
    "pages.text": {"engine"},
    "pages.charts": {"engine", "pages.text"},
    "pages.settings": BASE,
    "pages.experiments": CORE,
    "pages.plots": CORE,
    "pages.lessons": CORE,
    "pages.sweeps": CORE | {"pages.plots"},
    "pages.advice": CORE | {"pages.sweeps"},
    "pages.exports": FEATURES,
    "pages.ui": FEATURES | {"pages.exports"},
    "pages.topics": FEATURES | {"pages.exports", "pages.ui"},
    "pages.entry": FEATURES | {"pages.exports", "pages.ui", "pages.topics"},
}


def get_module_name(path):
    """Return the dotted name of the module at `path`."""
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


MODULE_PATHS = {
    get_module_name(path): path
    for root_package in ("engine", "data", "pages")
    for path in (ROOT / root_package).rglob("*.py")
}
TREES = {name: ast.parse(path.read_text(encoding="utf-8")) for name, path in MODULE_PATHS.items()}


def find_imports(module):
    """Return the modules that `module` imports, including local and type-checking imports."""
    imports = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            package = (
                MODULE_PATHS[module].relative_to(ROOT).parts[: -node.level] if node.level else ()
            )
            origin = ".".join([*package, *filter(None, [node.module])])
            for alias in node.names:
                submodule = f"{origin}.{alias.name}"
                imports.add(submodule if submodule in MODULE_PATHS else origin)
    return imports


IMPORTS = {module: find_imports(module) for module in MODULE_PATHS}


def is_in_package(module, *packages):
    """Return whether `module` is one of `packages` or is inside one."""
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def list_modules(*packages):
    """Return the names of the modules in `packages`."""
    return [module for module in MODULE_PATHS if is_in_package(module, *packages)]


def find_third_party_imports(*packages):
    """Return the third-party libraries that the modules in `packages` import directly."""
    names = {
        name.partition(".")[0] for module in list_modules(*packages) for name in IMPORTS[module]
    }
    return names - sys.stdlib_module_names - {"engine", "data", "pages"}


def find_transitive_imports(module):
    """Return the modules that `module` imports, directly or indirectly."""
    reached, pending = set(), [module]
    while pending:
        new_imports = IMPORTS.get(pending.pop(), set()) - reached
        reached |= new_imports
        pending += new_imports
    return reached


def test_every_module_is_in_a_known_package_or_is_a_page_stub():
    assert MODULE_PATHS.keys() - set(list_modules(*ALLOWED_IMPORTS)) == {
        "pages",
        *(
            f"pages.{slug}"
            for slug in (*TOPIC_SLUGS, serialisation.LESSON_SLUG, serialisation.LESSON_EDITOR_SLUG)
        ),
    }


@pytest.mark.parametrize("package", ALLOWED_IMPORTS)
def test_package_imports_only_lower_layers(package):
    violations = [
        (module, name)
        for module in list_modules(package)
        for name in IMPORTS[module]
        if name in (*MODULE_PATHS, "streamlit_app")
        and not is_in_package(name, package, *ALLOWED_IMPORTS[package])
    ]
    assert violations == []


def test_imports_are_acyclic():
    TopologicalSorter(IMPORTS).prepare()  # raises CycleError, which lists the modules


def test_engine_imports_only_numpy():
    assert find_third_party_imports("engine") == {"numpy"}


def test_third_party_imports_stay_in_their_packages():
    assert not find_third_party_imports("pages") & {"sklearn", "scipy", "torch", "jax"}
    assert not find_third_party_imports("data") & {"streamlit", "altair", "torch", "jax"}


def test_only_runtime_knows_of_threads_and_reservations():
    private = ("threading", "concurrent", "queue", "multiprocessing", "pages.runtime.admission")
    modules = set(list_modules("pages")) - set(list_modules("pages.runtime"))
    assert not [
        (module, name)
        for module in modules
        for name in IMPORTS[module]
        if is_in_package(name, *private)
    ]


def test_metrics_charts_and_exports_do_not_import_streamlit():
    topics = [f"pages.topics.{slug}.topic" for slug in TOPIC_SLUGS]
    for module in [
        *list_modules(*FEATURES, "pages.exports"),
        *topics,
        "pages.entry.report",
        "pages.entry.export",
    ]:
        assert not [
            name for name in find_transitive_imports(module) if is_in_package(name, "streamlit")
        ], module


@pytest.mark.parametrize("slug", TOPIC_SLUGS)
def test_topic_slug_appears_only_in_its_package_and_registry(slug):
    matching_modules = {
        name for name, path in MODULE_PATHS.items() if slug in path.read_text(encoding="utf-8")
    }
    assert matching_modules - set(list_modules(f"pages.topics.{slug}")) == {"pages.topics"}


def find_setting_probes(tree):
    """Return the source of each expression in `tree` that tests for an attribute or named field."""
    nodes = list(ast.walk(tree))
    aliases = set()

    def is_field_mapping(node):
        source = ast.unparse(node).removesuffix(".keys()")
        return source in aliases or bool(
            re.search(r"schema\.(settings|sweep_parameters|comparable_settings)$", source)
        )

    def is_literal(node):
        return isinstance(node, ast.Constant | ast.Set)

    def is_probe(node):
        match node:
            case ast.Call(func=ast.Name("hasattr")):
                return True
            case ast.Call(func=ast.Name("getattr"), args=[_, _, _]):
                return True
            case ast.Call(func=ast.Attribute(value=mapping, attr="get"), args=[key, *_]):
                return is_literal(key) and is_field_mapping(mapping)
            case ast.Compare(left=left, comparators=[right]) | ast.BinOp(left=left, right=right):
                return any(
                    is_literal(key) and is_field_mapping(mapping)
                    for key, mapping in ((left, right), (right, left))
                )
        return False

    for node in nodes:
        if isinstance(node, ast.Assign) and is_field_mapping(node.value):
            aliases.update(map(ast.unparse, node.targets))
    return [ast.unparse(node) for node in nodes if is_probe(node)]


@pytest.mark.parametrize(
    "source",
    [
        "hasattr(settings, 'hidden')",
        "getattr(settings, 'hidden', ())",
        "'hidden' not in topic.schema.settings",
        "schema.sweep_parameters.get('hidden')",
        "schema.settings.keys() & {'hidden'}",
        "fields = topic.schema.settings; 'hidden' in fields",
    ],
)
def test_setting_probe_is_detected(source):
    assert find_setting_probes(ast.parse(source))


def test_nothing_probes_for_a_setting():
    probes = [
        f"{module}: {probe}"
        for module in list_modules("engine", "pages")
        for probe in find_setting_probes(TREES[module])
    ]
    assert probes == []


def test_plots_neither_estimate_cost_nor_train():
    trainers = {
        "train",
        "replay",
        "estimate_cost",
        "execute_runs",
        "iterate_steps",
        "bind_train",
        "build_task",
    }
    runners = {
        "pages.experiments.pipeline",
        "pages.experiments.cost_estimation",
        "pages.runtime.scheduler",
    }
    definitions = (node for tree in TREES.values() for node in ast.walk(tree))
    assert trainers <= {node.name for node in definitions if isinstance(node, ast.FunctionDef)}
    assert runners <= MODULE_PATHS.keys()
    plots = {module for module in MODULE_PATHS if "pages.charts.scene" in IMPORTS[module]}
    for module in sorted(plots.union(list_modules("pages.plots"))):
        called = [node.func for node in ast.walk(TREES[module]) if isinstance(node, ast.Call)]
        assert not {ast.unparse(function).rpartition(".")[2] for function in called} & trainers, (
            module
        )
        if not is_in_package(module, "pages.ui"):  # which renders scenes, but builds none
            assert not find_transitive_imports(module) & runners, module


def test_topics_have_the_standard_modules():
    expected = {"topic", "settings", "presets", "training", "plots", "report", "page"}
    for slug in TOPIC_SLUGS:
        assert {name.rpartition(".")[2] for name in list_modules(f"pages.topics.{slug}")} >= {
            slug,
            *expected,
        }


@pytest.mark.parametrize("slug", TOPIC_SLUGS)
def test_topic_has_preset_tests(slug):
    test_path = ROOT / "tests" / "pages" / "topics" / slug / "test_presets.py"
    assert test_path.exists(), "Copy another topic's test_presets.py, and check each explanation."
