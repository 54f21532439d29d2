"""The same rows in every format, inputs larger than memory, and the size limits."""

import json
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import IterableDataset, TensorDataset

import lrframe
from lrframe import ReadOptions, UserError
from lrframe.data import limits, store

X = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
FRAME = pd.DataFrame(
    {
        "id": ["a", "b", "c", "d"],
        "when": pd.date_range("2024-01-01", periods=4),
        "size": [1.5, None, 3.25, -4.0],
        "count": [3, 1, 3, 2],
        "colour": ["red", "blue", None, "red"],
        "grade": ["good", "poor", None, "good"],
    }
)
SAVERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
}


def read(source, **options):
    return lrframe.read(source, ReadOptions(**options))


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize("name", [*SAVERS, "frame"])
def test_a_table_means_the_same_in_every_format(name):
    if name in SAVERS:
        SAVERS[name](FRAME, name)
    rows = read(name if name in SAVERS else FRAME, label="grade")
    assert rows.columns == ("size", "count", "colour")
    assert rows.categories == {"colour": ("blue", "red")}
    expected = [[1.5, 3, 1], [np.nan, 1, 0], [3.25, 3, np.nan], [-4, 2, 1]]
    np.testing.assert_array_equal(rows.x, expected)
    assert rows.y.ravel().tolist() == ["good", "poor", "", "good"]
    assert rows.carried["id"].tolist() == list("abcd")
    assert rows.carried["when"][0].startswith("2024-01-01")


@pytest.mark.parametrize("name", SAVERS)
def test_a_word_among_numbers_is_named_in_every_format(name):
    SAVERS[name](pd.DataFrame({"a": ["1.5", "2", "#DIV/0!"], "b": [1.0, 2.5, 3.0]}), name)
    with pytest.raises(UserError, match="column 'a' holds numbers, but row 3 is '#DIV/0!'"):
        read(name)


def test_one_of_several_sheets_must_be_chosen():
    book = workbook(["a"], [1.5])
    book.create_sheet("Empty")
    book.save("one.xlsx")
    assert read("one.xlsx").x.tolist() == [[1.5]]
    for row in (["b"], [2.5]):
        book["Empty"].append(row)
    book.save("two.xlsx")
    with pytest.raises(UserError, match="has the sheets 'Sheet', 'Empty'"):
        read("two.xlsx")
    assert read("two.xlsx:Empty").x.tolist() == [[2.5]]


def test_cells_that_would_pass_for_blanks_are_refused():
    workbook(["a", "b"], [1.5, "=A2*2"]).save("formula.xlsx")
    with pytest.raises(UserError, match="formula in B2 has no saved result"):
        read("formula.xlsx")
    book = workbook(["a", "b"], [1.5, "x"], [2.5, None])
    book.active.merge_cells("B2:B3")
    book.save("merged.xlsx")
    with pytest.raises(UserError, match="B2:B3 are merged"):
        read("merged.xlsx")


def test_hdf5_data_sets_by_path():
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("run/images", data=X, compression="gzip")
        file["run/kind"] = np.array(["ä", "b", "ä", "c"], h5py.string_dtype())
    rows = read("f.h5:run/images,run/kind")
    np.testing.assert_array_equal(rows.x, X)
    assert rows.y.tolist() == ["ä", "b", "ä", "c"]


def test_hdf5_reads_no_other_file():
    Path("private.bin").write_bytes(bytes(8))
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("x", (8,), "u1", external=[("private.bin", 0, 8)])
    with pytest.raises(UserError, match="kept in other files"):
        read("f.h5")


def test_matlab_7_3_has_its_axes_in_matlabs_order():
    with h5py.File("f.mat", "w", userblock_size=512) as file:
        for name, values in {"x": X.T, "y": np.array([[1.0, 1, 2, 2]])}.items():
            file[name] = values
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with Path("f.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    rows = read("f.mat")
    np.testing.assert_array_equal(rows.x, X)
    assert rows.y.ravel().tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.h5"])
@pytest.mark.parametrize("contents", [b"", b"not what the suffix says" * 20])
def test_damaged_files_are_named(name, contents):
    Path(name).write_bytes(contents)
    with pytest.raises(UserError, match=f"{name} cannot be read"):
        read(name)


def test_torch_data_sets():
    class Stream(IterableDataset):
        def __iter__(self):
            return ({"x": x, "y": "ab"[index % 2]} for index, x in enumerate(X))

    pairs = read(TensorDataset(torch.from_numpy(X), torch.arange(4)))
    for rows, y in [(pairs, [0, 1, 2, 3]), (read(Stream()), list("abab"))]:
        np.testing.assert_array_equal(rows.x, X)
        assert rows.y.tolist() == y
    with pytest.raises(UserError, match="item 1 is float32 of shape"):
        read(TensorDataset(torch.zeros(1, 2)) + TensorDataset(torch.zeros(1, 3)))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.npz", "t.h5"])
def test_large_inputs_are_mapped(name, monkeypatch):
    monkeypatch.setattr(store, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(store, "BLOCK_BYTES", 300)
    x = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)
    if name in SAVERS:
        SAVERS[name](pd.DataFrame(x, columns=list("abc")), name)
    np.savez_compressed("t.npz", x=x)
    with h5py.File("t.h5", "w") as file:
        file["x"] = x
    found = base = read(name).x
    np.testing.assert_array_equal(found, x)
    while not isinstance(base, np.memmap | None):
        base = base.base
    assert base is not None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_csv_of_several_pieces_keeps_every_row(encoding, monkeypatch):
    monkeypatch.setattr("lrframe.data.readers.delimited._PIECE_BYTES", 5000)
    lines = [f"{row}.5,{'Ċ' * 500}{row}" for row in range(100)]  # in UTF-16, Ċ holds a \n byte
    Path("t.csv").write_text("\r\n".join(["title", "a,id", *lines]), encoding)
    rows = read("t.csv", skip_rows=1, encoding=encoding)
    assert [f"{a},{name}" for (a,), name in zip(rows.x, rows.carried["id"], strict=True)] == lines


def test_sizes_past_the_limits_are_refused_unread(monkeypatch):
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("x", (2**30, 2**10), "f4", chunks=(16, 1024))
    with pytest.raises(UserError, match=r"unpacks to 4,096\.0 GiB; the limit is 256"):
        read("f.h5")

    Path("f.pbm").write_bytes(b"P4 13000 12000\n")
    with pytest.raises(UserError, match="156,000,000 pixels; the limit is 150,000,000"):
        read("f.pbm", reader="images")

    names = ",".join(f"c{index}" for index in range(limits.COLUMNS + 1))
    Path("wide.csv").write_text(f"{names}\n{names.replace('c', '')}\n")
    with pytest.raises(UserError, match="100,001 columns"):
        read("wide.csv")

    rows = limits.CLASSES + 1
    with pytest.raises(UserError, match="10,001 classes"):
        lrframe.SemiSupervisedDataModule((np.zeros((rows, 1)), np.arange(rows))).setup("fit")

    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 2**20)
    with ZipFile("f.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(2**21))
    with pytest.raises(UserError, match="unpacks to"):
        read("f.xlsx")


def test_mixed_images_from_fit_to_predict(cli):
    for index in range(12):
        Path(f"pets/{'cd'[index % 2]}").mkdir(parents=True, exist_ok=True)
        image = Image.new("RGB", (8 + index, 10), (200 * (index % 2), 10 * index, 0))
        image.save(f"pets/{'cd'[index % 2]}/{index}.png")
    fit = ["--data.labeled", "pets", "--model.hidden", "[32]", "--trainer.max_steps", 100]
    assert "resized:" in cli("fit", "--config", "ladder/default", "--run_dir", "run", *fit).out
    assert json.loads(Path("run/results.json").read_text())["measures"]["largest_class"] == 0.5
    Image.new("RGBA", (50, 40), (200, 50, 0, 255)).save("new.png")
    assert lrframe.load("run/model.ckpt").predict("new.png")["prediction"].tolist() == ["d"]
