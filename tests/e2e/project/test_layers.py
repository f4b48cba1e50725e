"""The sources keep to the table of folders in docs/develop/architecture.md."""

import subprocess

import pytest

from support import structure
from support.product import BINARY, ROOT
from support.structure import Tree

pytestmark = pytest.mark.plain


@pytest.fixture(scope="module")
def tree():
    found = Tree(ROOT, BINARY.parent / "obj")
    assert len(found.includes) > 100 and len(found.calls) > 100
    return found


@pytest.mark.parametrize("check", structure.CHECKS, ids=lambda check: check.__name__)
def test_the_checkout_has_no(tree, check):
    faults = sorted(check(tree))
    assert not faults, "\n".join(["", *faults])


TABLE = """| Folder | Job | Sole user of |
|---|---|---|
| `sigma/` | Rules | PCRE2 |
| `sensor/base` | Bytes | |
| `sensor/source/logs` | Logs | expat |
| `sensor/detect` | Matching | `sigma.h` |
| `sensor/output/sink` | Delivery | |
| `tests/` | Tests | |
"""
SOUND = {
    structure.PAGE: TABLE,
    "sigma/include/sigma.h": "",
    "sigma/src/regex.c": '#include "sigma.h"\n#include <pcre2.h>',
    "sensor/base/a.h": "",
    "sensor/base/a.c": '#include "base/a.h"',
    "sensor/base/b.h": '#include "a.h"',
    "sensor/source/logs/formats/xml.h": '#include "base/b.h"\n#include <expat.h>',
    "sensor/detect/rules.h": '#include "sigma.h"',
    "sensor/output/sink/file.h": '#include "detect/rules.h"',
    "tests/e2e/test_a.py": "from support import wire",
}


def calling(caller, callee):
    return f"void {callee}(void); void {caller}(void) {{ {callee}(); }}"


# The check that must speak, a word of its message, and what is changed in the sound tree.
FAULTS = [
    ("folder_without_a_row", "sensor/app", {"sensor/app/x.h": ""}),
    ("folder_without_a_row", "sensor/source", {"sensor/source/x.h": ""}),
    ("row_without_a_folder", "sensor/net", {structure.PAGE: TABLE + "| `sensor/net` | | |\n"}),
    ("include_against_the_order", "rules.h", {"sensor/base/x.h": '#include "detect/rules.h"'}),
    ("include_against_the_order", "rules.h", {"sensor/base/x.h": "#include <detect/rules.h>"}),
    ("include_against_the_order", "rules.h", {"sensor/base/x.h": '#include "../detect/rules.h"'}),
    ("include_against_the_order", "a.h", {"sigma/src/x.h": '#include "base/a.h"'}),
    (
        "include_against_the_order",
        "xml.h",
        {"sensor/output/sink/x.h": '#include "source/logs/formats/xml.h"'},
    ),
    (
        "call_against_the_order",
        "calls up",
        {"sensor/base/x.c": calling("x", "up"), "sensor/detect/y.c": "void up(void) {}"},
    ),
    ("library_outside_its_folder", "expat", {"sensor/detect/x.h": "#include <expat.h>"}),
    ("library_outside_its_folder", "sigma.h", {"sensor/base/x.h": '#include "sigma.h"'}),
    ("circle_of_includes", "base/a", {"sensor/base/a.c": '#include "base/b.h"'}),
    (
        "circle_of_calls",
        "base/z",
        {f"sensor/base/{a}.c": calling(a, b) for a, b in ("xy", "yz", "zx")},
    ),
    ("import_from_deploy", "helptext", {"deploy/helptext.py": "", "tests/x.py": "import helptext"}),
    ("import_from_deploy", "deploy", {"tests/x.py": "from deploy.manual import manpage"}),
    ("import_of_a_test", "test_a", {"tests/x.py": "from e2e import test_a as a"}),
]  # fmt: skip


def faults_of(root, files):
    """What each check says of a small tree, if anything."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    for name in (name for name in files if name.endswith(".c")):
        target = (root / "obj" / name).with_suffix(".o")
        target.parent.mkdir(parents=True, exist_ok=True)
        code = "" if "#include" in files[name] else files[name]
        subprocess.run(["cc", "-c", "-xc", "-o", target, "-"], input=code, text=True, check=True)
    tree = Tree(root, root / "obj")
    return {check.__name__: found for check in structure.CHECKS if (found := list(check(tree)))}


@pytest.mark.parametrize(("check", "word", "changes"), FAULTS, ids=[row[0] for row in FAULTS])
def test_a_fault_is_found_and_nothing_else(scratch, check, word, changes):
    found = faults_of(scratch, SOUND | changes)
    assert list(found) == [check]
    assert len(found[check]) == 1 and word in found[check][0]


def test_each_check_has_a_fault():
    assert {row[0] for row in FAULTS} == {check.__name__ for check in structure.CHECKS}
