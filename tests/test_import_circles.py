"""import-linter keeps the apps in layers. This keeps the modules within them free of circles."""

import graphlib

import grimp
import pytest

from autocontrol import PACKAGES


def test_no_module_imports_itself_through_others_even_inside_a_function():
    graph = grimp.build_graph(*PACKAGES, "simulator", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert "jobs.runner.dispatcher" in imports
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" -> ".join(reversed(circle.args[1])))
