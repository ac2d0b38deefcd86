"""Imports point one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

import gsjax

SHARED = {"settings", "recipes", "config", "published", "errors", "files"}
BELOW = {
    "ops": set(),
    "data": {"ops"} | SHARED,
    "models": {"ops"} | SHARED,
    "methods": {"ops"} | SHARED,
    "training": {"ops", "data", "models", "methods"} | SHARED,
    "reporting": {"ops", "data", "models", "methods", "training"} | SHARED,
}


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_imports_only_from_below(layer):
    source = "".join(p.read_text() for p in (Path(gsjax.__file__).parent / layer).glob("*.py"))
    found = re.findall(r"(?:from|import) gsjax(?:\.(\w+)| import (.+))", source)
    assert found
    assert {name for pair in found for name in "".join(pair).split(", ")} <= BELOW[layer] | {layer}
    assert "ConfigDict" not in source
