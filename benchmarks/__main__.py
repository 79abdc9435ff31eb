"""Run graphsom beside its peers, check that the answers agree, and write the benchmark page.

A job is a module in jobs/. Its docstring is its section's title and method, ``ORDER`` its place
on the page, ``PEERS`` the packages whose versions are stated, and ``run(section)`` measures.
"""

import argparse
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

import psutil

from benchmarks import page
from benchmarks.section import Section


def find_jobs():
    names = [path.stem for path in Path(__file__).with_name("jobs").glob("*.py")]
    jobs = {name: import_module(f"{__package__}.jobs.{name}") for name in names}
    return dict(sorted(jobs.items(), key=lambda named: named[1].ORDER))


def run_job(name, job, quick):
    load = psutil.cpu_percent(interval=0.5)
    with tempfile.TemporaryDirectory(prefix="graphsom-benchmark-") as scratch:
        section = Section(quick, Path(scratch))
        job.run(section)
    return page.render(name, job, section, load)


def main():
    jobs = find_jobs()
    parser = argparse.ArgumentParser(f"python -m {__package__}", description=__doc__.split("\n")[0])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(jobs)}; or all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="tiny sizes, and write nothing")
    mode.add_argument("--dry-run", action="store_true", help="full sizes, and write nothing")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(jobs):
        parser.error(f"no job {', '.join(sorted(unknown))}; the jobs are {', '.join(jobs)}")

    failed = []
    for name in options.jobs or jobs:
        start = time.perf_counter()
        try:
            text = run_job(name, jobs[name], options.quick)
        except Exception:
            traceback.print_exc()
            failed.append(name)
            continue
        print(text, end="\n\n", flush=True)
        print(f"{name} took {time.perf_counter() - start:.0f} s\n", file=sys.stderr)
        if not (options.quick or options.dry_run):
            page.update(name, text, order=list(jobs))
    if failed:
        sys.exit(f"These jobs failed, and their sections are as they were: {', '.join(failed)}")


if __name__ == "__main__":
    main()
