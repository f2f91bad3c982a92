"""The flow's own layers, and that only a kind's class and templates know that kind."""

import re

from support import ROOT

from tmhw.flow.cores.registry import KINDS

FLOW = ROOT / "tmhw/flow"
LAYERS = ["tools circuits", "yosys render", "host", "cosim formal synth", "cores", "bundle", "audit sweep"]
LAYER_OF = {name: i for i, layer in enumerate(LAYERS) for name in layer.split()}


def test_each_part_of_the_flow_imports_only_from_lower_layers():
    for path in sorted(set(FLOW.rglob("*.py")) - {FLOW / "__init__.py"}):
        home = path.relative_to(FLOW).parts[0].removesuffix(".py")
        for package, names in re.findall(r"from tmhw\.flow\.?(\w*)\S* import (.*)", path.read_text()):
            for other in [package] if package else names.split(", "):
                assert other == home or LAYER_OF[other] < LAYER_OF[home], (path, other)


def test_nothing_compares_the_name_of_a_kind():
    comparison = re.compile(rf"(==|!=|\bin \()\s*[\"']({'|'.join(KINDS)})[\"']")
    paths = [*FLOW.rglob("*.py"), *FLOW.rglob("*.j2"), ROOT / "tmhw/sim.py", ROOT / "tmhw/cli/hardware.py"]
    assert not [path for path in paths if comparison.search(path.read_text())]
