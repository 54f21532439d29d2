"""Array files, image folders and named data sets."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from torchvision import datasets

import lrframe
from lrframe import ReadOptions, UserError

IMAGES = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)


def read(source, **options):
    return lrframe.read(source, ReadOptions(**options))


def save_image(name, pixels, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name, **options)


def test_mat_arrays_are_named_and_folded():
    savemat("f.mat", {"fea": IMAGES.transpose(0, 2, 1).reshape(4, 6), "gnd": [1, 1, 2, 2]})
    with pytest.raises(UserError, match="It holds 'fea', 'gnd'"):
        read("f.mat")
    for source, names in [("f.mat", {"features": "fea", "label": "gnd"}), ("f.mat:fea,gnd", {})]:
        rows = read(source, shape=[2, 3], order="F", **names)
        np.testing.assert_array_equal(rows.x, IMAGES)
        assert rows.y.tolist() == [1, 1, 2, 2]
    with pytest.raises(UserError, match="do not fold"):
        read("f.mat:fea", shape=[2, 2])


def test_mat_structs_and_cells():
    savemat("f.mat", {"spectra": {"data": np.eye(2)}, "kind": np.array(["ab", "c"], object)})
    rows = read("f.mat:spectra.data,kind")
    assert (rows.x.tolist(), rows.y.tolist()) == ([[1, 0], [0, 1]], ["ab", "c"])


def test_numpy_files():
    np.save("a.npy", IMAGES)
    np.savez("b.npz", images=IMAGES, labels=[0, 1, 2])
    np.testing.assert_array_equal(read("a.npy").tensor(), IMAGES)
    with pytest.raises(UserError, match=r"4 rows but labels of shape \(3,\)"):
        read("b.npz", label="labels")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_nothing_is_unpickled(name):
    np.save("a.npy", np.array([Trap()]))
    np.savez("a.npz", x=np.array([Trap()]))
    with pytest.raises(UserError, match="cannot be read"):
        read(name)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.mat", "a.png"])
@pytest.mark.parametrize("contents", [b"", b"not what the suffix says" * 20])
def test_damaged_files_are_named(name, contents):
    Path(name).write_bytes(contents)
    with pytest.raises(UserError, match=f"{name} cannot be read"):
        read(name)


@pytest.mark.parametrize("stream", [False, True])
def test_image_folders_in_natural_order(stream):
    names = ["cat/2.png", "cat/10.PNG", "dog/1.png", "loose.png"]
    for name, pixels in zip(names, IMAGES, strict=True):
        save_image(f"f/{name}", pixels)
    Path("f/cat/notes.txt").write_text("stray")
    Path("f/cat/._2.png").write_text("hidden")
    rows = read("f", reader_options={"stream": stream})
    np.testing.assert_array_equal(rows.tensor(), IMAGES)
    assert rows.y.tolist() == ["cat", "cat", "dog", ""]
    assert rows.carried["file"].tolist() == names
    before = rows.fingerprint
    save_image("f/loose.png", IMAGES[0])
    assert read("f", reader_options={"stream": stream}).fingerprint != before


def test_images_are_read_as_they_are_shown():
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    save_image("f/1.png", np.rot90(IMAGES[1]).copy(), exif=exif)
    save_image("f/2.png", IMAGES[1].astype(np.uint16) * 257)
    save_image("f/3.png", np.dstack([IMAGES[1]] * 3))
    save_image("f/4.png", np.zeros((2, 3, 4), np.uint8))  # transparent, so white
    expected = np.stack([*[np.dstack([IMAGES[1]] * 3)] * 3, np.full((2, 3, 3), 255)])
    np.testing.assert_allclose(read("f").x, expected, atol=1e-4)


def test_mixed_sizes_come_to_one_shape():
    for name, side in {"a": 100, "b": 200, "c": 400}.items():
        save_image(f"f/{name}.png", np.full((side, 2 * side), side // 2, np.uint8))
    rows = read("f")
    assert (rows.shape, rows.x[:, 0, 0].tolist()) == ((32, 64), [50, 100, 200])
    assert "b.png has height and width (200, 400)" in rows.resized
    asked = read("f", shape=[4, 6, 3])
    assert (asked.shape, asked.resized) == ((4, 6, 3), "")


@pytest.mark.parametrize("suffix", ["jpg", "tif", "webp"])
@pytest.mark.parametrize("stream", [False, True])
def test_rotation_is_applied_once_in_each_format(suffix, stream):
    upright = np.zeros((16, 32, 3), np.uint8)
    upright[:, 16:] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    save_image(f"f/1.{suffix}", np.rot90(upright).copy(), exif=exif)
    np.testing.assert_allclose(
        read("f", reader_options={"stream": stream}).tensor()[0], upright, atol=20
    )


def test_digits_parts_make_up_the_whole():
    train, test, whole = read("digits:train"), read("digits:test"), read("digits")
    assert whole.x.shape == (1797, 8, 8)
    assert sorted(map(bytes, [*train.x, *test.x])) == sorted(map(bytes, whole.x))
    with pytest.raises(UserError, match="no part 'tset' in digits"):
        read("digits:tset")


def test_a_data_set_that_cannot_be_fetched_names_the_option(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.CIFAR10, "url", (tmp_path / "absent.tar.gz").as_uri())
    monkeypatch.setattr(datasets.utils, "_get_redirect_url", lambda url, **_: url)
    with pytest.raises(UserError, match=r"--data\.root"):
        read("cifar10:test", root="root")
