"""Write the store that every later version must open: ``python -m tests.store.make_fixture``.

Run it once for each new format. The stores of older formats stay as they are.
"""

import json
import shutil
from pathlib import Path

import graphsom as gs
from graphsom_storage.folder import WORK
from graphsom_storage.snapshot import FORMAT
from tests.store.every_kind import KINDS, answers, fitted, monitor_in_alarm

FORMATS = Path(__file__).parent / "formats"


def main():
    folder = FORMATS / str(FORMAT)
    folder.mkdir(parents=True)
    expected = {}
    with gs.open_store(folder / "store") as store:
        for kind in KINDS:
            model, data = fitted(kind)
            store.save(kind, model, data=data)
            expected[kind] = answers(model, data)
    with gs.open_store(folder / "service") as store:
        store.save("live", monitor_in_alarm())
    for name in ("store", "service"):
        shutil.rmtree(folder / name / WORK)
    lines = (f"  {json.dumps(kind)}: {json.dumps(each)}" for kind, each in expected.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
