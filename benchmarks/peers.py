"""Install the libraries that we are measured against: ``python -m benchmarks.peers``.

They get environments of their own, so that their pinned dependencies never touch ours. The
Python ones need a C++ compiler with OpenMP, and the R ones need ``micromamba`` on the path.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
FOLDER = Path(os.environ.get("GRAPHSOM_PEERS", REPOSITORY / ".venv-peers"))
PYTHON = FOLDER / "python" / "bin" / "python"
RSCRIPT = FOLDER / "r" / "bin" / "Rscript"

PYTHON_PEERS = (
    "fastersom",
    "flowsom",
    "kmedoids",
    "XPySom",
    "MiniSom",
    "somoclu",
    "faiss-cpu",
    "scikit-learn",
    "hmmlearn",
    "librosa",
    "dtaidistance",
    "aeon",
    "tslearn",
    "stumpy",
    "claspy",
    "genieclust",
    "fast_hdbscan",
    "minigng",
    "dbgsom",
    "biopython",
    "sentence-transformers",
    "scikit-image",
    "pyarrow",
)
R_PEERS = ("kohonen", "SOMbrero")


def installed(program):
    """The path of one of the peers' interpreters, which must be there."""
    if not program.exists():
        raise FileNotFoundError(f"{program} is missing; run: python -m {__name__}")
    return program


def install_python_peers():
    venv.create(FOLDER / "python", with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, "torch==2.13.0"], check=True)
    wheels = [name for name in PYTHON_PEERS if name not in ("somoclu", "dbgsom")]
    subprocess.run([*pip, "--upgrade", "setuptools", "wheel", "psutil", *wheels], check=True)
    # dbgsom asks for a later numba than flowsom allows, and runs on the earlier one too.
    subprocess.run([*pip, "--no-deps", "dbgsom"], check=True)
    # Somoclu's build imports NumPy without declaring it, and tries CUDA wherever it finds nvcc.
    without_cuda = {**os.environ, "CUDAHOME": "/nonexistent"}
    subprocess.run([*pip, "--no-build-isolation", "somoclu"], check=True, env=without_cuda)


def install_r_peers():
    if not shutil.which("micromamba"):
        sys.exit("The R peers need micromamba on the path. The Python peers are installed.")
    packages = [f"r-{name.lower()}" for name in R_PEERS]
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", FOLDER / "r"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, *channel, *packages, "r-jsonlite"], check=True)


if __name__ == "__main__":
    install_python_peers()
    install_r_peers()
    print(f"The peers are in {FOLDER}")
