"""Write docs/methods/benchmarks.md, keeping the sections of the jobs that did not run."""

import datetime
import importlib.metadata
import inspect
import platform
import re
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import peer, r_peer
from benchmarks.section import MET, MISSED, markdown_table

PAGE = peers.REPOSITORY / "docs" / "methods" / "benchmarks.md"

_INTRODUCTION = """\
# Benchmarks

One command runs graphsom beside its peers, checks that the answers agree, and writes this page.
It needs Linux, and a checkout with graphsom installed.

```sh
python -m benchmarks.peers    # once: the peers, from PyPI and conda-forge, into .venv-peers
python -m benchmarks          # every job; or name some, to rewrite only their sections
python -m benchmarks --quick  # check that the jobs work, and write nothing
```

`GRAPHSOM_DATA` names the folder of the public data sets that some jobs read.

Unless a section says otherwise, a time is the best wall time of a whole public call, repeated
after a warm-up, in a fresh process. The thread count is set for Dask, OpenMP, BLAS and numba
alike, and OpenBLAS chooses its own kernels. A time marked ≈ was measured on a fraction of the
work and scaled up. Memory is the peak resident size of a process. On a shared virtual machine the
times move by tens of per cent from run to run, so a ratio near its goal can fall either side."""

_MARK = "<!-- job: {} -->"


def render(name, job, section, load):
    """A job's section: its docstring, its tables, and where they were measured."""
    title, _, method = inspect.getdoc(job).partition("\n")
    versions = ", ".join(_versions(getattr(job, "PEERS", ())))
    origin = (
        f"*`python -m benchmarks {name}` on {datetime.date.today()}: {_hardware()}, "
        f"{load:.0f}% busy beforehand. {versions}.*"
    )
    return "\n\n".join([f"## {title.rstrip('.')}", method.strip(), section.markdown(), origin])


def update(name, text, order):
    """Replace one job's section, and keep the sections in the order of these job names."""
    pieces = re.split(_MARK.format(r"(\w+)"), PAGE.read_text("utf-8") if PAGE.exists() else "")
    found = dict(zip(pieces[1::2], map(str.strip, pieces[2::2]), strict=True)) | {name: text}
    sections = {each: found[each] for each in order if each in found}
    summary = markdown_table(("section", "job", "targets met"), map(_summary, sections.items()))
    marked = [f"{_MARK.format(each)}\n\n{body}" for each, body in sections.items()]
    PAGE.write_text("\n\n".join([_INTRODUCTION, summary, *marked]) + "\n", "utf-8")


def _summary(named_section):
    name, text = named_section
    title = text.partition("\n")[0].removeprefix("## ")
    anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    met, missed = (text.count(f"| {verdict} |") for verdict in (MET, MISSED))
    return f"[{title}](#{anchor})", f"`{name}`", f"{met} of {met + missed}"


def _hardware():
    import psutil

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    model = processor[1] if processor else platform.machine()
    wide = " with AVX-512" if "avx512f" in Path("/proc/cpuinfo").read_text() else ""
    memory = psutil.virtual_memory().total / 2**30
    return f"{model}{wide}, {psutil.cpu_count()} cores, {memory:.0f} GiB"


def _versions(peer_names):
    yield f"Python {platform.python_version()}"
    yield from _installed(("graphsom", "numpy", "numba", "dask"))
    if in_python := [name for name in peer_names if name not in peers.R_PEERS]:
        yield from peer(_installed, in_python)
    for name in peer_names:
        if name in peers.R_PEERS:
            yield f"R {name} " + r_peer(f"as.character(packageVersion('{name}'))")


def _installed(names):
    return [f"{name} {importlib.metadata.version(name)}" for name in names]
