"""Reads who includes, calls and imports whom in a checkout. Each check yields its faults."""

import ast
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

PAGE = "docs/develop/architecture.md"
# How the headers begin, for each name that the column "Sole user of" may hold.
HEADERS = {
    "expat": ("expat",),
    "hiredis": ("hiredis",),
    "iconv": ("iconv.h",),
    "libbpf": ("bpf/",),
    "libcurl": ("curl/",),
    "libelf": ("libelf.h", "gelf.h"),
    "libpcap": ("pcap/", "pcap.h"),
    "libseccomp": ("seccomp.h",),
    "nDPI": ("ndpi",),
    "nghttp2": ("nghttp2/",),
    "PCRE2": ("pcre2",),
    "sigma.h": ("sigma.h",),
}
STRANGERS = {"sensor/source", "sensor/output"}


class Tree:
    """Paths are text, from the root. A file belongs to the row of the nearest folder above it."""

    def __init__(self, root, objects):
        self.root = root
        table = (root / PAGE).read_text().split("| Folder | Job | Sole user of |\n")[1]
        rows = re.findall(r"^\| `([\w/]+?)/?` \|.*\|(.*)\|$", table.split("\n\n")[0], re.M)
        self.order = [folder for folder, _ in rows]
        self.sole_users = {name: row for row, cell in rows for name in re.findall(r"[\w.]+", cell)}
        self.files = self.find("sensor/**/*.[ch]", "sensor/**/*.def", "sigma/[is]*/*.[ch]")
        self.headers = [(file, name) for file in self.files for name in self._headers_of(file)]
        resolved = ((file, self._resolve(file, name)) for file, name in self.headers)
        self.includes = [(file, header) for file, header in resolved if header]
        self.calls = self._calls(objects)

    def find(self, *patterns):
        return {str(p.relative_to(self.root)) for each in patterns for p in self.root.glob(each)}

    def row_of(self, file):
        while file and file not in self.order:
            file = os.path.dirname(file)
        return file or None

    def _headers_of(self, file):
        return re.findall(r'^\s*#\s*include\s*[<"]([^>"]+)', (self.root / file).read_text(), re.M)

    def _resolve(self, file, name):
        """The project's file that the compiler would take, or None for a system's header."""
        folders = os.path.dirname(file), "sensor", "sigma/include"
        paths = (os.path.normpath(f"{folder}/{name}") for folder in folders)
        return next((path for path in paths if path in self.files), None)

    def _calls(self, objects):
        """(file, the file that defines a symbol that it uses, the symbol), from the objects."""
        sources = {f[:-1] + "o": f for f in self.files if re.search(r"(?<!\.bpf)\.c$", f)}
        command = ["nm", "--portability", "--print-file-name", "--extern-only", *sources]
        listing = subprocess.check_output(command, cwd=objects, text=True)
        homes, uses = {}, []
        for name, symbol, kind in re.findall(r"^(\S+): (\S+) (\S)", listing, re.M):
            if kind == "U":
                uses.append((sources[name], symbol))
            else:
                homes[symbol] = sources[name]
        return [(file, homes[symbol], symbol) for file, symbol in uses if symbol in homes]

    def forbids(self, user, used):
        rows = self.row_of(user), self.row_of(used)
        if None in rows:
            return False
        strangers = {os.path.dirname(row) for row in rows} == STRANGERS
        return strangers or self.order.index(rows[1]) > self.order.index(rows[0])

    def imports(self):
        """(file, each part of each name that it imports), for the tests' Python."""
        for file in self.find("tests/**/*.py"):
            for node in ast.walk(ast.parse((self.root / file).read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    start = getattr(node, "module", None)
                    for alias in node.names:
                        yield file, [*(start.split(".") if start else []), *alias.name.split(".")]


def _circles(tree, edges):
    """A module is a .c file and its header. Names each group of them that reach each other."""
    graph = defaultdict(dict)
    for user, used, why in sorted(edges):
        start, end = os.path.splitext(user)[0], os.path.splitext(used)[0]
        if start != end and tree.row_of(user) == tree.row_of(used):
            graph[start].setdefault(end, why)

    def reach(start):
        seen, waiting = set(), [start]
        while waiting:
            new = graph.get(waiting.pop(), {}).keys() - seen
            seen |= new
            waiting += new
        return seen

    reached = {module: reach(module) for module in graph}
    groups = {frozenset(b for b in reached[a] if a in reached.get(b, ())) for a in reached}
    for group in filter(None, groups):
        steps = ((a, b, why) for a in sorted(group) for b, why in graph[a].items() if b in group)
        yield "a circle:" + "".join(f"\n  {a} -> {Path(b).name} ({why})" for a, b, why in steps)


def folder_without_a_row(tree):
    for folder in {os.path.dirname(file) for file in tree.files if not tree.row_of(file)}:
        yield f"{folder} is not in the table of {PAGE}"


def row_without_a_folder(tree):
    return (f"{row} does not exist" for row in tree.order if not (tree.root / row).is_dir())


def include_against_the_order(tree):
    return (f"{a} includes {b}" for a, b in tree.includes if tree.forbids(a, b))


def call_against_the_order(tree):
    return (f"{a} calls {symbol} of {b}" for a, b, symbol in tree.calls if tree.forbids(a, b))


def library_outside_its_folder(tree):
    for library, row in tree.sole_users.items():
        allowed = {row, "sigma"} if library == "sigma.h" else {row}
        for file, header in tree.headers:
            if header.startswith(HEADERS[library]) and tree.row_of(file) not in allowed:
                yield f"{file} includes {header}, but only {row} may use {library}"


def circle_of_includes(tree):
    return _circles(tree, [(a, b, f"in {Path(a).name}") for a, b in tree.includes])


def circle_of_calls(tree):
    return _circles(tree, tree.calls)


def import_from_deploy(tree):
    deployed = {"deploy"} | {Path(file).stem for file in tree.find("deploy/**/*.py")}
    return (f"{file} imports {name[0]}" for file, name in tree.imports() if name[0] in deployed)


def import_of_a_test(tree):
    for file, name in tree.imports():
        if any(part.startswith("test_") for part in name):
            yield f"{file} imports {'.'.join(name)}: what tests share belongs in support/"


CHECKS = [
    folder_without_a_row,
    row_without_a_folder,
    include_against_the_order,
    call_against_the_order,
    library_outside_its_folder,
    circle_of_includes,
    circle_of_calls,
    import_from_deploy,
    import_of_a_test,
]
