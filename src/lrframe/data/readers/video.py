"""Video files and folders of frames, streamed: memory does not grow with their length."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lrframe.data.options import ReadOptions
from lrframe.data.readers import images
from lrframe.data.rows import Rows
from lrframe.errors import UserError
from lrframe.output.frames import write_videos

if TYPE_CHECKING:
    from av import VideoFrame


def read(path: Path, options: ReadOptions) -> Rows:
    """Frames (height, width, 3) from 0 to 255; `shape` resizes them, or makes them grey.

    A folder's images are its frames, in natural order.
    """
    if path.is_dir():
        streamed = {"stream": True, **(options.reader_options or {})}
        rows = images.read(path, replace(options, reader_options=streamed))
        return replace(rows, y=None, info={"kind": "video"})
    frames = VideoFile(path, options.shape)
    info = {"kind": "video", "frame_rate": frames.rate}
    return Rows(frames, writer=write_videos, digest=images.digest([path]), info=info)


class VideoFile:
    """Frames decoded on demand. Going forwards is fast; going back starts from the first frame."""

    def __init__(self, path: Path, shape: Sequence[int] | None) -> None:
        if shape is not None and (*shape[2:], len(shape)) not in ((2,), (3, 3)):
            raise UserError(f"--data.shape for video is [h, w] or [h, w, 3], not {list(shape)}.")
        self.path, self.rate = path, 25.0
        self._cursor: Iterator[tuple[int, VideoFrame]] | None = None
        self._position = 0
        # Headers miscount frames, and damage should be found before any work is done.
        count, first, self._turns = 0, (0, 0), 0
        for count, frame in enumerate(self._decoded(), 1):
            size = (frame.height, frame.width)
            if count == 1:
                first, self._turns = size, round(frame.rotation / 90) % 4
            elif size != first and shape is None:
                raise UserError(
                    f"{path}: frame {count} has height and width {size}, but the first has "
                    f"{first}. To resize all, pass --data.shape [h,w,3], or [h,w] for grey."
                )
        upright = first[::-1] if self._turns % 2 else first
        self.shape = (count, *(shape or (*upright, 3)))

    def _decoded(self) -> Iterator["VideoFrame"]:
        try:
            import av
        except ImportError as error:
            raise UserError("reading video needs PyAV: pip install 'lrframe[video]'.") from error
        count, end = 0, 0.0
        try:
            # Given a name, FFmpeg would also follow the addresses in a playlist.
            with av.open(str(self.path.absolute()), options={"protocol_whitelist": "file"}) as file:
                if not file.streams.video:
                    raise UserError(f"{self.path} holds no video stream.")
                stream = file.streams.video[0]
                self.rate = float(stream.guessed_rate or stream.average_rate or self.rate)
                # By default the decoder paints over damage, which would pass for foreground.
                stream.codec_context.options = {"err_detect": "explode"}
                for packet in file.demux(stream):
                    end = max(
                        end, float(((packet.dts or 0) + (packet.duration or 0)) * packet.time_base)
                    )
                    for frame in packet.decode():
                        if frame.is_corrupt or packet.is_corrupt:
                            raise self._damaged(f"frame {count + 1} is corrupt")
                        count += 1
                        yield frame
                promised = _promised_seconds(file, stream)
                if not count or end + 4 / self.rate < 0.98 * promised:
                    raise self._damaged(
                        f"it ends after {count} frames, short of its {promised:.1f} s"
                    )
        except av.FFmpegError as error:
            raise self._damaged(
                f"decoding failed at frame {count + 1} ({error.strerror})"
            ) from error

    def _damaged(self, cause: str) -> UserError:
        return UserError(
            f"{self.path} is damaged or not a video: {cause}. Use a whole copy, or save what is "
            "left with `ffmpeg -i IN OUT.mp4`."
        )

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        pixels = np.empty((len(index), *self.shape[1:]), np.uint8)
        for wanted in np.unique(index):
            if self._cursor is None or wanted < self._position:
                self._cursor = enumerate(self._decoded())
            frame = next((frame for number, frame in self._cursor if number == wanted), None)
            if frame is None:
                raise UserError(f"{self.path} became shorter while it was being read.")
            self._position = wanted + 1
            pixels[index == wanted] = self._pixels(frame)
        return pixels

    def _pixels(self, frame: "VideoFrame") -> np.ndarray:
        _, height, width, *colour = self.shape
        if self._turns % 2:
            height, width = width, height
        form = "rgb24" if colour else "gray"
        pixels = frame.to_ndarray(width=width, height=height, format=form, interpolation="AREA")
        return np.rot90(pixels, self._turns)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cursor": None}  # another process opens the file for itself


def _promised_seconds(file: Any, stream: Any) -> float:
    """The video's length by its header, or 0 if that does not tell."""
    if stream.frames and stream.average_rate:
        return float(stream.frames / stream.average_rate)
    # Without a frame count there is the whole file's length, which sound may stretch.
    return float(file.duration or 0) / 1e6 if len(file.streams) == 1 else 0.0
