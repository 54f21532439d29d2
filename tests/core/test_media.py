"""Video and sound, read and written back in their own form."""

from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from PIL import Image

import lrframe
from lrframe import ReadOptions, UserError
from lrframe.output.writers import writing

LEVELS = 20 + np.arange(40) * 37 % 200


def write_video(path, codec="libx264", size=(32, 48)):
    """Frame k is a texture around the grey level LEVELS[k]."""
    texture = np.random.default_rng(0).integers(-15, 16, (len(LEVELS), *size, 1)).repeat(3, 3)
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, 10, height=size[0], width=size[1])
        for frame in (LEVELS[:, None, None, None] + texture).astype(np.uint8):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        file.mux(stream.encode())


def write_back(rows, outputs):
    data = lrframe.UnlabeledDataModule(rows)
    data.setup("fit")
    with writing(Path("out"), rows, data.spec) as add:
        for part in np.array_split(np.arange(len(rows)), 3):
            add({name: values[part] for name, values in outputs.items()})


def tone(pitch, rate, seconds=0.7):
    return 0.4 * np.sin(2 * np.pi * pitch * np.arange(int(rate * seconds)) / rate)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4")])
def test_frames_come_in_any_order_without_being_held(name, codec):
    write_video(name, codec)
    rows, index = lrframe.read(name), np.array([30, 2, 39, 2, 0])
    assert (rows.x.shape, rows.info["frame_rate"]) == ((40, 32, 48, 3), 10)
    assert not isinstance(rows.x, np.ndarray)
    for _ in range(2):
        np.testing.assert_allclose(rows.tensor(index).mean((1, 2, 3)), LEVELS[index], atol=4)
    assert lrframe.read(name, ReadOptions(shape=[8, 12])).tensor().shape == (40, 8, 12)


def test_a_frame_folder_is_in_natural_order():
    Path("frames").mkdir()
    for number in range(12):
        Image.new("L", (4, 4), number).save(f"frames/f{number}.png")
    rows = lrframe.read("frames", ReadOptions(reader="video"))
    assert rows.tensor()[:, 0, 0].tolist() == list(range(12))


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4")])
@pytest.mark.parametrize("damage", ["cut", "overwritten", "empty"])
def test_a_damaged_video_is_named(name, codec, damage):
    write_video(name, codec, (96, 128))
    whole = Path(name).read_bytes()
    half = len(whole) // 2
    spoilt = {"cut": whole[:half], "overwritten": whole[:half] + bytes(3000) + whole[half + 3000 :]}
    Path(name).write_bytes(spoilt.get(damage, b""))
    with pytest.raises(UserError, match=f"{name} is damaged"):
        lrframe.read(name)


def test_outputs_for_a_video_are_videos():
    write_video("a.mp4")
    rows = lrframe.read("a.mp4")
    x = rows.tensor().numpy()
    mask = np.broadcast_to(np.arange(48)[:, None] < 16, x.shape).copy()
    write_back(rows, {"low_rank": x, "sparse": 0 * x, "mask": mask, "score": LEVELS})
    found = {path.stem: lrframe.read(path).tensor().numpy() for path in Path("out").glob("*.mp4")}
    for name, wanted in {"background": x, "foreground": x * mask, "masks": 255 * mask}.items():
        assert abs(found[name] - wanted).mean() < 4
    assert np.loadtxt("out/rows.csv", skiprows=1).tolist() == LEVELS.tolist()


@pytest.mark.parametrize(("name", "rate"), [("a.wav", 16_000), ("a.flac", 44_100)])
def test_sound_is_split_at_its_own_rate_into_parts_that_add_up(name, rate):
    low, high = tone(250, rate), tone(3000, rate)
    soundfile.write(name, np.c_[low + high, low], rate)
    rows = lrframe.read(name, ReadOptions(reader_options={"like": (3, 3)}))
    x = rows.tensor().numpy()
    assert (x.shape[1], x[20].argmax()) == (513, 250 * 1024 // 16_000)
    voice = x * (np.arange(513) > 100)
    write_back(rows, {"low_rank": x - voice, "sparse": voice})
    (voice, written), (music, _) = (soundfile.read(f"out/{n}.wav") for n in ("voice", "music"))
    assert written == rate
    np.testing.assert_allclose(voice + music, soundfile.read(name)[0], atol=1e-6)
    assert np.std(voice - np.c_[high, 0 * high]) < 0.01


@pytest.mark.parametrize("power", [0.5, 1])
def test_only_unrelated_channels_count_as_stems(power):
    low, high, options = tone(250, 16_000), tone(3000, 16_000), {"stems": True, "power": power}
    soundfile.write("stems.wav", np.c_[low, high], 16_000)
    soundfile.write("mix.wav", np.c_[low + high, low + high / 2], 16_000)
    stems, mix = (
        lrframe.read(name, ReadOptions(reader_options=options)) for name in ("stems.wav", "mix.wav")
    )
    music = stems.extras["clean"][20]
    assert music[16] == pytest.approx(stems.x[20, 16], rel=1e-3)
    assert music[192] < 1e-3 * stems.x[20, 192]
    # A tone's peak is its amplitude times a quarter of the window, and the channels are averaged.
    np.testing.assert_allclose(stems.extras["stems"][20, [0, 1], [16, 192]], 51.2**power, 1e-3)
    assert not mix.extras


def test_bad_sound_is_named():
    Path("a.wav").write_bytes(b"not sound")
    Path("empty").mkdir()
    for source, options, cause in [
        ("a.wav", {}, "a.wav is damaged"),
        ("empty", {}, "holds no sound files"),
        ("a.wav", {"windw": 512}, "windw"),
        ("a.wav", {"hop": 1000}, "hop"),
        ("a.wav", {"power": 0}, "power"),
    ]:
        with pytest.raises(UserError, match=cause):
            lrframe.read(source, ReadOptions(reader="audio", reader_options=options))
