"""Every reader beside the bare library call, on generated files."""

import multiprocessing
from functools import partial
from pathlib import Path

import av
import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import soundfile
import torch
from PIL import Image
from pyarrow import csv, parquet
from scipy.io import loadmat, savemat

import lrframe
from benchmarks.core.features import beside_floor
from benchmarks.results import benchmark
from benchmarks.running import in_turns


def table(rows, columns=100):
    rng = np.random.default_rng(0)
    values = {f"c{index}": rng.normal(size=rows).round(4) for index in range(columns)}
    return pa.table({"id": np.arange(rows), **values, "y": rng.choice(["a", "b", "c"], rows)})


def arrays(rows):
    return {"x": np.random.default_rng(0).random((rows, 100), np.float32), "y": np.arange(rows) % 3}


def pictures(count, side):
    coarse = np.random.default_rng(0).integers(256, size=(count, 8, 8, 3), dtype=np.uint8)
    return (Image.fromarray(pixels).resize((side, side)) for pixels in coarse)


def write_hdf5(path, rows):
    with h5py.File(path, "w") as file:
        file.update(arrays(rows))


def write_images(path, rows):
    for index, image in enumerate(pictures(rows, 32)):
        (path / str(index % 10)).mkdir(parents=True, exist_ok=True)
        image.save(path / str(index % 10) / f"{index}.jpg")


def write_list(path, rows):
    write_images(folder := path.with_suffix(".images"), rows)
    files = (file.relative_to(path.parent) for file in folder.glob("*/*"))
    path.write_text("".join(f"{file} 0.5\n" for file in files))


def write_video(path, rows):
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=240, height=240)
        for image in pictures(rows, 240):
            file.mux(stream.encode(av.VideoFrame.from_image(image)))
        file.mux(stream.encode())


def write_sound(path, rows):
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, 256 * rows), 16_000)


def bare_hdf5(path):
    with h5py.File(path) as file:
        return file["x"][()], file["y"][()]


def bare_images(files):
    return np.stack([np.asarray(Image.open(file)) for file in files])


def bare_list(path):
    return bare_images(path.parent / line.split()[0] for line in path.read_text().splitlines())


def bare_video(path):
    with av.open(path) as file:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


def bare_sound(path):
    sound = torch.from_numpy(soundfile.read(path, dtype="float32")[0])
    return torch.stft(sound, 1024, 256, window=torch.hann_window(1024), return_complex=True).abs()


# By suffix: the rows of the smaller file, how to write it, and the bare call that reads it.
FORMATS = {
    ".csv": (20_000, lambda path, n: csv.write_csv(table(n), path), csv.read_csv),
    ".parquet": (20_000, lambda path, n: parquet.write_table(table(n), path), parquet.read_table),
    ".xlsx": (
        200,
        lambda path, n: table(n).to_pandas().to_excel(path, index=False),
        lambda path: list(openpyxl.load_workbook(path, read_only=True).active.values),
    ),
    ".npy": (20_000, lambda path, n: np.save(path, arrays(n)["x"]), np.load),
    ".npz": (20_000, lambda path, n: np.savez(path, **arrays(n)), lambda path: {**np.load(path)}),
    ".mat": (20_000, lambda path, n: savemat(path, arrays(n)), loadmat),
    ".h5": (20_000, write_hdf5, bare_hdf5),
    "": (2000, write_images, lambda path: bare_images(sorted(path.glob("*/*.jpg")))),
    ".txt": (2000, write_list, bare_list),
    ".mp4": (100, write_video, bare_video),
    ".wav": (2000, write_sound, bare_sound),
}
NAMES = {"": "a folder of JPEGs", ".txt": "an image list"}


def read(path):
    labeled = path.suffix in (".csv", ".parquet", ".xlsx")
    rows = lrframe.read(path, lrframe.ReadOptions(label="y" if labeled else None))
    return rows.x if isinstance(rows.x, np.ndarray) else rows.x[np.arange(len(rows))]


def growth(path, bare):
    """The megabytes by which reading raises this process's peak memory."""

    def peak():
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    before = peak()
    (FORMATS[path.suffix][2] if bare else read)(path)
    return peak() - before


@benchmark()
def readers(run):
    """Every reader.

    Seconds for `lrframe.read`, with its checks and labels, to give one array. The floor is the bare
    call of pyarrow, openpyxl, NumPy, SciPy, h5py, Pillow, PyAV or soundfile with `torch.stft`.
    Tables and arrays have 100 columns. Memory is the rise in a fresh process's peak.
    """
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__])
    with processes.Pool(1, maxtasksperchild=1) as pool:
        for suffix, (least, write, bare) in FORMATS.items():
            for rows in (least, 10 * least):
                write(path := run.scratch / f"{rows}{suffix}", rows)
                seconds = in_turns([partial(read, path), partial(bare, path)], len(run.seeds(5)))
                ours, floor = (pool.apply(growth, (path, is_bare)) for is_bare in (False, True))
                name = f"{NAMES.get(suffix, suffix)}, {rows:,} rows"
                yield beside_floor(name, *seconds, f"{ours:,.0f} MB against {floor:,.0f}")
