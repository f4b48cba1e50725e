"""Includes go one way, as the table in docs/develop/architecture.md has it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
HEADERS = {
    "PCRE2": "pcre2",
    "libpcap": "pcap",
    "nghttp2": "nghttp2/",
    "nDPI": "ndpi",
    "libbpf": "bpf/",
    "expat": "expat",
    "hiredis": "hiredis",
    "libcurl": "curl/",
    "libseccomp": "seccomp.h",
}


def read_table():
    """What each folder may include, directly or through others, and who alone uses a library."""
    rows = re.findall(
        r"^\| `(?:sensor/)?(\w+)/?` \|[^|]*\|([^|]*)\|([^|]*)\|$",
        (ROOT / "docs/develop/architecture.md").read_text(),
        re.MULTILINE,
    )
    may, users = {}, {}
    for folder, includes, libraries in rows:
        names = may if "all above" in includes else re.findall(r"(\w+)(?:\.h)?", includes)
        may[folder] = {folder}.union(*(may[name] for name in names))
        users |= {HEADERS[name]: folder for name in re.findall(r"\w+", libraries)}
    return may, users


def faults(folder, text):
    may, users = read_table()
    for quote, header in re.findall(r'^#\s*include ([<"])([^>"]+)', text, re.MULTILINE):
        user = next((users[start] for start in users if header.startswith(start)), folder)
        source = "sigma" if header == "sigma.h" else header.rpartition("/")[0].split("/")[0]
        if user != folder if quote == "<" else source and source not in may[folder]:
            yield header


def test_the_sources_keep_to_the_table():
    files = [(path.parts[len(ROOT.parts) + 1], path) for path in ROOT.glob("sensor/**/*.[ch]")]
    files += [("sigma", path) for path in ROOT.glob("sigma/*/*.[ch]")]
    assert len(files) > 100
    found = [(str(path), h) for folder, path in files for h in faults(folder, path.read_text())]
    assert not found


@pytest.mark.parametrize(
    ("folder", "include"),
    [
        ("base", '"event/event.h"'),
        ("net", '"../app/config.h"'),
        ("enrich", '"sigma.h"'),
        ("sigma", '"base/bytes.h"'),
        ("output", "<hiredis/hiredis.h>"),
    ],
)
def test_a_wrong_include_is_found(folder, include):
    assert list(faults(folder, f"#include {include}\n")) == [include[1:-1]]
