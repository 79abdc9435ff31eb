"""FCS files and AnnData."""

import re
import sys
import zipfile

import anndata
import flowio
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csc_matrix, issparse

import graphsom as gs
from graphsom import InputError
from tests.command import run

PANEL = {"Time": "", "FSC-A": "", "FITC-A": "CD4", "PE-A": "CD8", "APC-A": " "}
EVENTS = np.random.default_rng(0).integers(1, 1000, (60, 5))
SPILLOVER = {"$SPILLOVER": "2,PE-A,FITC-A,1,0.25,0.1,1"}


def write_fcs(path, events=EVENTS, panel=PANEL, kind="<f4", past_the_end=0, **keywords):
    """A file laid out by the standard, and not by the library that reads it."""
    data = np.asarray(events, kind).tobytes()
    text = {"$BEGINDATA": 2000, "$ENDDATA": 1999 + len(data) + past_the_end, "$MODE": "L"}
    text["$BYTEORD"] = "1,2,3,4" if kind[0] == "<" else "4,3,2,1"
    text |= {"$DATATYPE": {"f4": "F", "f8": "D", "u2": "I"}[kind[1:]]}
    text |= {"$PAR": len(panel), "$TOT": len(events)}
    for n, (channel, marker) in enumerate(panel.items(), 1):
        text |= {f"$P{n}N": channel, f"$P{n}B": 8 * int(kind[2]), f"$P{n}R": 1024}
        text |= {f"$P{n}E": "0,0"} | ({f"$P{n}S": marker} if marker else {})
    pairs = ("|" + "".join(f"{k}|{v}|" for k, v in (text | keywords).items())).encode()
    offsets = (58, 57 + len(pairs), 2000, text["$ENDDATA"], 0, 0)
    header = ("FCS3.1    " + "".join(f"{each:8}" for each in offsets)).encode()
    path.write_bytes((header + pairs).ljust(2000) + data + b"0" * 8)
    return path


@pytest.mark.parametrize("kind", ["<f4", ">f4", ">f8", "<u2", ">u2"])
def test_markers_are_the_columns_and_time_and_scatter_are_metadata(tmp_path, kind):
    cells = gs.read_vectors(write_fcs(tmp_path / "a.lmd", kind=kind, past_the_end=1))
    assert cells.columns == ("CD4", "CD8", "APC-A")
    assert cells.left_out == {"Time": "time", "FSC-A": "scatter", "sample": "file name"}
    assert cells.to_numpy().tolist() == EVENTS[:, 2:].tolist()
    assert cells.metadata["FSC-A"].to_pylist() == EVENTS[:, 1].tolist()


def test_a_column_is_found_by_its_marker_or_its_channel(tmp_path):
    cells = gs.read_vectors(path := write_fcs(tmp_path / "a.fcs"), ["PE-A", "cd4", "FSC-A"])
    assert cells.to_numpy().tolist() == EVENTS[:, [3, 2, 1]].tolist()
    assert np.array_equal((som := gs.SOM((2, 2)).fit(cells)).predict(path), som.labels_)
    twice = write_fcs(tmp_path / "b.fcs", panel=PANEL | {"APC-A": "CD8"})
    assert gs.read_vectors(twice).columns == ("CD4", "PE-A", "APC-A")


def test_gain_and_logarithmic_amplification_are_undone(tmp_path):
    path = write_fcs(tmp_path / "a.fcs", kind=">u2", **{"$P3E": "4,1", "$P4G": "2"})
    expected = [10 ** (4 * EVENTS[:, 2] / 1024), EVENTS[:, 3] / 2, EVENTS[:, 4]]
    np.testing.assert_allclose(gs.read_vectors(path), np.transpose(expected), rtol=1e-6)


def test_spillover_is_undone_if_asked_also_in_new_files_and_stops_the_read_if_in_doubt(tmp_path):
    spilled = EVENTS.astype(float)
    spilled[:, 2] += 0.25 * EVENTS[:, 3]
    spilled[:, 3] += 0.1 * EVENTS[:, 2]
    path = write_fcs(tmp_path / "a.fcs", spilled, **SPILLOVER)
    cells = gs.read_vectors(path, compensate=True)
    np.testing.assert_allclose(cells, EVENTS[:, 2:], atol=1e-3)
    assert np.array_equal(gs.SOM((2, 2)).fit(cells).read(path), cells)

    fit = ("fit", "som", path, "--name", "m", "--store", tmp_path / "maps")
    assert run(*fit).error_matches("a.fcs has a spillover matrix.*--compensate")
    assert run(*fit, "--no-compensate").status == 0
    plain = write_fcs(tmp_path / "b.fcs", spilled, SPILL="2,PE-A,FITC-A,1,0,0,1")
    np.testing.assert_allclose(gs.read_vectors(plain), spilled[:, 2:], rtol=1e-6)
    with pytest.raises(InputError, match=r"c.fcs has no spillover matrix"):
        gs.read_vectors(write_fcs(tmp_path / "c.fcs"), compensate=True)


def test_a_real_file_that_is_transformed_already_is_read_as_it_lies(shared_data):
    path = shared_data / "cytometry" / "ff.fcs"
    stored = np.fromfile(path, ">f4", 19_225 * 18, offset=4725).reshape(-1, 18)
    cells = gs.read_vectors(path)
    assert cells.columns[:5] == ("GFP", "CD8", "l/d", "Qdot 605-A", "TCRyd")
    assert np.array_equal(cells, stored[:, 7:])


def test_a_folder_is_samples_in_python_and_through_the_command(tmp_path):
    (folder := tmp_path / "blood").mkdir()
    write_fcs(folder / "donor2.fcs", EVENTS[:20])
    write_fcs(folder / "donor10.fcs", EVENTS[20:, ::-1], dict(reversed(PANEL.items())))
    (design := folder / "design.csv").write_text("file,group\ndonor10.fcs,ill\ndonor2.fcs,well\n")
    with zipfile.ZipFile(tmp_path / "blood.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, file.name)
    cells = gs.read_vectors(tmp_path / "blood.zip", id="sample", metadata=design, label="group")
    assert cells.to_numpy().tolist() == EVENTS[:, 2:].tolist()
    assert cells.labels.tolist() == ["well"] * 20 + ["ill"] * 40

    store = ("--store", tmp_path / "maps")
    run("fit", "som", folder, "--arcsinh", 150, "--clusters", 3, "--name", "m", *store)
    run("assign", "m", folder, "--out", tmp_path / "cells.csv", *store)
    table = pd.read_csv(tmp_path / "cells.csv")
    assert table["sample"].tolist() == ["donor2"] * 20 + ["donor10"] * 40
    shares = gs.analysis.cluster_shares(gs.open_store(store[1]).load("m"), folder, "sample")
    expected = pd.crosstab(table["sample"], table.cluster, normalize="index")
    np.testing.assert_allclose(shares.loc[expected.index], expected)


def test_bad_fcs_files_are_named(tmp_path):
    for name in "ac":
        write_fcs(tmp_path / f"{name}.fcs")
    odd = write_fcs(tmp_path / "b.fcs", panel=PANEL | {"PE-A": "CD19"})
    with pytest.raises(InputError, match=r"b.fcs lacks column 'CD8', which .*a.fcs has"):
        gs.read_vectors(tmp_path)
    with pytest.raises(InputError, match=r"b.fcs has no column 'CD8'"):
        gs.SOM((2, 2)).fit(gs.read_vectors(tmp_path / "a.fcs")).predict(odd)
    write_fcs(odd, np.where(EVENTS[7, 3] == EVENTS, np.inf, EVENTS))
    with pytest.raises(InputError, match=r"b.fcs, event 7, column 'CD8': the value is infinity"):
        gs.read_vectors(tmp_path)
    with pytest.raises(InputError, match=r"b.fcs has 60 of its 70 events"):
        gs.read_vectors(write_fcs(odd, **{"$TOT": 70}))
    for size in (0, 100, 2500):
        odd.write_bytes((tmp_path / "a.fcs").read_bytes()[:size])
        with pytest.raises(InputError, match=r"b.fcs cannot be read"):
            gs.read_vectors(tmp_path)


@pytest.mark.parametrize(
    ("name", "library", "extra"), [("a.fcs", "flowio", "fcs"), ("a.h5ad", "anndata", "anndata")]
)
def test_without_its_extra_a_file_says_which_to_install(
    tmp_path, monkeypatch, name, library, extra
):
    (tmp_path / name).write_bytes(b"\xff\0")
    monkeypatch.setitem(sys.modules, library, None)
    done = run("fit", "som", tmp_path / name, "--name", "m", "--store", tmp_path / "maps")
    assert done.error_matches(rf"{name} needs an extra: pip install 'graphsom\[{extra}\]'")


def annotated(matrix):
    kinds = pd.Categorical(["B", "T", "T"] * 20)
    obs = pd.DataFrame({"kind": kinds, "depth": np.arange(60.0) + 1, "c": 0.5})
    obs.index = [f"cell{n}" for n in range(60)]
    layers, obsm = {"half": matrix / 2}, {"X_pca": EVENTS[:, :2] * 1.0}
    return anndata.AnnData(matrix, obs, pd.DataFrame(index=[*"abcde"]), layers=layers, obsm=obsm)


@pytest.mark.parametrize("form", [np.asarray, csc_matrix])
def test_anndata_has_obs_as_metadata_and_sparse_stays_sparse(form):
    whole = annotated(form(EVENTS))
    cells = gs.read_vectors(whole, label="kind", weight="depth")
    assert (cells.columns, cells.ids[3], cells.labels[3]) == (tuple("abcde"), "cell3", "B")
    assert cells.metadata.column_names == ["depth", "c_obs"]
    assert cells.to_numpy().tolist() == EVENTS.tolist()
    assert issparse(cells.blocks.first().values) == (form is csc_matrix)

    mixed = gs.read_vectors(whole[:2], ["d", "kind", "depth"])
    assert mixed.to_numpy().tolist() == [[EVENTS[0, 3], 1, 0, 1], [EVENTS[1, 3], 0, 1, 2]]
    som = gs.SOM((2, 2)).fit(gs.read_vectors(whole, ["e", "a"], variable="half"))
    assert np.array_equal(som.read(whole[:, ::-1]), EVENTS[:, [4, 0]] / 2)
    assert np.array_equal(som.predict(whole), som.labels_)
    assert gs.read_vectors(whole, variable="X_pca").columns == ("X_pca[0]", "X_pca[1]")
    with pytest.raises(InputError, match=r"no 'raw'; variable= .* takes 'X_pca', 'half', 'X'"):
        gs.read_vectors(whole, variable="raw")


def test_a_real_anndata_file_through_the_command(shared_data, tmp_path):
    path, store = shared_data / "cytometry" / "aml_short.h5ad", ("--store", tmp_path / "maps")
    done = run("fit", "som", path, "--label", "cell_type", "--name", "m", *store)
    assert "Using 32 columns: CD45RA, CD133" in done.err
    whole, som = anndata.read_h5ad(path), gs.open_store(store[1]).load("m")
    np.testing.assert_allclose(som.map_.prototypes, gs.SOM().fit(whole.X).map_.prototypes)
    table = som.map_.assign(anndata.read_h5ad(path, backed="r"))
    assert table.label.tolist() == whole.obs.cell_type.tolist()
    assert table.subject.tolist() == whole.obs.subject.tolist()


@pytest.mark.parametrize(
    "keywords",
    [
        SPILLOVER | {"transformation": "applied"},
        {"$SPILLOVER": "2,4,3,1,0.25,0.1,1"},
        {"SPILL": "2,CD8,CD4,1,0.25,0.1,1"},
    ],
)
def test_a_spillover_matrix_is_found_however_it_names_its_channels(tmp_path, keywords):
    path = write_fcs(tmp_path / "a.fcs", **keywords)
    with pytest.raises(InputError, match="has a spillover matrix"):
        gs.read_vectors(path)
    found = gs.read_vectors(path, ["CD8", "CD4"], compensate=True).to_numpy()
    np.testing.assert_allclose(found @ [[1, 0.25], [0.1, 1]], EVENTS[:, [3, 2]], rtol=1e-5)


def test_a_matrix_without_channels_asks_and_is_not_applied(tmp_path):
    path = write_fcs(tmp_path / "a.fcs", **{"$COMP": "2,1,0.25,0.1,1"})
    with pytest.raises(InputError, match="has a spillover matrix"):
        gs.read_vectors(path)
    with pytest.raises(InputError, match=r"its \$COMP does not say which channels"):
        gs.read_vectors(path, compensate=True)
    assert gs.read_vectors(path, compensate=False).to_numpy().tolist() == EVENTS[:, 2:].tolist()


@pytest.mark.parametrize(("kind", "value", "expected"), [("<u2", 512, 100), ("<f4", 5000, 5000)])
def test_a_logarithmic_channel_has_no_gain_and_floats_are_linear(tmp_path, kind, value, expected):
    keywords = {"$P1E": "4,1", "$P1G": "2"}
    path = write_fcs(tmp_path / "a.fcs", [[value]], {"PE-A": ""}, kind, **keywords)
    assert gs.read_vectors(path)[0] == pytest.approx([expected])


@pytest.mark.parametrize(
    "keyword", [("$BYTEORD", "3,4,1,2"), ("$P2DATATYPE", "F"), ("$P3B", "24"), ("$DATATYPE", "A")]
)
def test_a_rare_layout_is_refused_by_name(tmp_path, keyword):
    with pytest.raises(InputError, match=re.escape("has {}={}".format(*keyword))):
        gs.read_vectors(write_fcs(tmp_path / "a.fcs", kind="<u2", **dict([keyword])))


def test_a_macsquants_own_channels_and_its_empty_matrix(tmp_path):
    panel = dict.fromkeys(["HDR-CE", "HDR-SE", "HDR-V", "V1-A", "B1-A"], "")
    path = write_fcs(tmp_path / "a.fcs", panel=panel, **{"$SPILLOVER": "2,V1-A,B1-A"})
    assert gs.read_vectors(path).to_numpy().tolist() == EVENTS[:, 3:].tolist()


def test_cells_that_are_joined_to_their_sample_keep_ids_of_their_own(tmp_path):
    write_fcs(tmp_path / "a.fcs", EVENTS[:20])
    write_fcs(tmp_path / "b.fcs", EVENTS[20:])
    donors = pd.DataFrame({"sample": ["b", "a"], "age": [50, 30]})
    cells = gs.read_vectors(tmp_path, id="sample", metadata=donors)
    assert cells.ids.tolist() == [*range(60)]
    assert cells.metadata["sample"].to_pylist() == ["a"] * 20 + ["b"] * 40
    assert cells.metadata["age"].to_pylist() == [30] * 20 + [50] * 40


@pytest.mark.filterwarnings("ignore")
def test_anndata_that_is_read_lazily(tmp_path):
    obs = pd.DataFrame({"kind": [*"ab"] * 30}, [f"c{n}" for n in range(60)])
    with pd.option_context("future.infer_string", False):
        cells = anndata.AnnData(
            EVENTS.astype("f4"), obs.astype(object).set_axis(obs.index.astype(object))
        )
        cells.write_h5ad(tmp_path / "a.h5ad")
    found = gs.read_vectors(anndata.experimental.read_lazy(tmp_path / "a.h5ad"), label="kind")
    assert (found.to_numpy().tolist(), found.labels.tolist()) == (EVENTS.tolist(), [*obs.kind])
    assert found.ids.tolist() == [*obs.index]
    lazy = anndata.experimental.read_lazy(tmp_path / "a.h5ad")
    (tmp_path / "a.h5ad").write_bytes(b"")
    with pytest.raises(InputError, match="the AnnData cannot be loaded"):
        gs.read_vectors(lazy)


def two_samples(folder, **keywords):
    """A map of two files, and what it assigns."""
    folder.mkdir()
    write_fcs(folder / "a.fcs", EVENTS[:30], **keywords)
    write_fcs(folder / "b.fcs", EVENTS[30:], **keywords)
    cells = gs.read_vectors(folder, compensate="$SPILLOVER" in keywords)
    som = gs.SOM((3, 2), n_clusters=2).fit(cells)
    return som, som.map_.assign(cells)


@pytest.mark.parametrize(
    "keywords", [SPILLOVER, {"kind": ">u2", "$P3E": "4,1", "$P4G": "2", "$TIMESTEP": "0.01"}]
)
def test_a_copy_of_an_fcs_file_has_the_same_cells_and_their_results(tmp_path, keywords):
    som, assigned = two_samples(tmp_path / "raw", **keywords, **{"$FIL": "/lab/a/", "$CYT": "Aria"})
    paths = gs.write_fcs(assigned, tmp_path / "raw", tmp_path / "out")
    assert paths == [tmp_path / "out/a.fcs", tmp_path / "out/b.fcs"]
    before, after = (flowio.FlowData(tmp_path / name / "b.fcs") for name in ("raw", "out"))
    assert after.pnn_labels == [*PANEL, "som_node", "som_cluster"]
    assert (after.text["cyt"], after.text["fil"].strip()) == ("Aria", "/lab/a/")
    np.testing.assert_allclose(after.as_array()[:, :5], before.as_array(), rtol=1e-6)
    # The events end the file, as little-endian floats.
    written = np.frombuffer(paths[1].read_bytes()[-30 * 7 * 4 :], "<f4").reshape(30, 7)
    assert written[:, 5:].tolist() == np.c_[som.labels_, som.clusters_[som.labels_]][30:].tolist()
    assert np.array_equal(som.predict(tmp_path / "out"), som.labels_)
    assert gs.read_vectors(paths[0], compensate=False).columns == ("CD4", "CD8", "APC-A")


def test_named_clusters_are_numbered_in_an_fcs_file(tmp_path):
    som, _ = two_samples(tmp_path / "raw")
    named = som.map_.with_clusters({1: "T/NK", 0: "B"})
    gs.write_fcs(named.assign(tmp_path / "raw"), tmp_path / "raw/b.fcs", tmp_path / "b.fcs", "pop")
    copy = flowio.FlowData(tmp_path / "b.fcs")
    names = [copy.text[f"pop_cluster_{code:.0f}"] for code in copy.as_array()[:, -1]]
    assert names == [["B", "T/NK"][cluster] for cluster in som.clusters_[som.labels_[30:]]]


@pytest.mark.parametrize(
    ("name", "events", "message"),
    [
        ("c.fcs", EVENTS[30:], "c.fcs is not a file that was assigned: the samples are 'a', 'b'"),
        ("b.fcs", EVENTS[31:], "b.fcs is not a file .* it has 29 events, and not 30"),
        ("b.fcs", EVENTS[:30], "b.fcs is not a file .* its channel 'Time' has other values"),
    ],
)
def test_an_fcs_file_that_is_not_the_one_assigned_is_named(tmp_path, name, events, message):
    _, assigned = two_samples(tmp_path / "raw")
    write_fcs(tmp_path / "raw" / name, events)
    with pytest.raises(InputError, match=message):
        gs.write_fcs(assigned, tmp_path / "raw", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_fcs_results_replace_nothing_and_are_never_scrambled(tmp_path):
    raw = tmp_path / "raw"
    som, assigned = two_samples(raw)
    copies = gs.write_fcs(assigned, raw, tmp_path / "out")
    for arguments, message in [
        ((assigned, raw, raw), "would replace the data itself"),
        ((assigned, raw, tmp_path / "both.fcs"), "would both be written"),
        ((assigned[::-1], raw, tmp_path / "new"), "not in the order"),
        ((assigned, copies, tmp_path / "new"), "already has the channel 'som_node'"),
        ((som, raw, tmp_path / "new"), "assigned must be a DataFrame"),
    ]:
        with pytest.raises(InputError, match=message):
            gs.write_fcs(*arguments)


def test_the_command_copies_real_cells_with_their_clusters(shared_data, tmp_path):
    path, store = shared_data / "cytometry/ff.fcs", ("--store", tmp_path / "maps")
    som = gs.SOM((4, 4), n_clusters=3).fit(gs.read_vectors(path, ["CD3", "CD4", "CD8"]))
    with gs.open_store(store[1]) as maps:
        maps.save("cells", som)
    assert run("assign", "cells", path, "--fcs", "--out", tmp_path / "out", *store).status == 0
    before, after = (flowio.FlowData(each).as_array() for each in (path, tmp_path / "out/ff.fcs"))
    assert np.array_equal(after, np.c_[before, som.labels_, som.clusters_[som.labels_]])


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
@pytest.mark.parametrize("names", ["unique", "repeated", "not read"])
def test_results_go_into_obs_and_obsm(tmp_path, names):
    obs = pd.DataFrame({"cell_id": np.arange(60)[::-1]}, [f"c{n}" for n in range(60)])
    obs = obs.rename(index={"c1": "c0"}) if names == "repeated" else obs
    adata = anndata.AnnData(EVENTS.astype(float), obs)
    data = adata.X if names == "not read" else gs.read_vectors(adata)
    som = gs.SOM((3, 2), n_clusters=2).fit(data)
    gs.annotate_anndata(som.map_.assign(data), adata)
    assert adata.obs.som_node.astype(int).tolist() == som.labels_.tolist()
    assert adata.obs.som_cluster.astype(int).tolist() == som.clusters_[som.labels_].tolist()
    errors = np.linalg.norm(EVENTS - som.map_.prototypes[som.labels_], axis=1)
    np.testing.assert_allclose(adata.obs.som_error, errors)
    assert np.array_equal(adata.obsm["X_som"], np.c_[np.unravel_index(som.labels_, (3, 2))])
    with pytest.raises(InputError, match="the AnnData is not the one that was assigned"):
        gs.annotate_anndata(som.map_.assign(data), adata[5:].copy())


def test_cells_are_found_by_name_and_those_not_assigned_get_nothing():
    adata = anndata.AnnData(EVENTS.astype(float))
    some = gs.read_vectors(adata[[50, 3, 20]].copy())
    som = gs.SOM((3, 2)).fit(some)
    gs.annotate_anndata(som.map_.assign(some), adata, "map")
    found = adata.obs.map_node.dropna().astype(int).to_dict()
    assert found == dict(zip(["50", "3", "20"], som.labels_, strict=True))
    assert np.isnan(adata.obsm["X_map"]).all(axis=1).sum() == 57
