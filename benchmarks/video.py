"""The time that reading and writing a video add to steadynet-lite's, and the peak memory. Linux only.

python benchmarks/video.py [HARDWARE]
"""

import itertools
import sys
import tempfile
from functools import partial
from pathlib import Path

import av
import numpy as np
import pandas as pd

import networks
import processes
import weedbench
from weedbench.deployment.pipeline import Pipeline
from weedbench.deployment.video_reader import read_frames

CASES = ((640, 480, 40), (640, 480, 600), (1296, 966, 40), (1296, 966, 300), (3840, 2160, 20))  # width, height, frames
CLIP_FRAME_COUNT = 20
FRAME_RATE = 30
PIXELS_PER_FRAME = 8  # the camera's motion


def write_clip(path: Path, width: int, height: int) -> None:
    """Write a pan over a synthetic field with sensor noise, in H.264 with B-frames."""
    field = weedbench.create("dataset", "demo", width=640, height=480).samples()[0].image
    field = np.pad(field, [(0, height - 480), (0, width - 640), (0, 0)], "wrap")
    noise = np.random.default_rng(0).integers(0, 6, field.shape, np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FRAME_RATE, {"preset": "veryfast", "crf": "20"})
        stream.codec_context.width = width
        stream.codec_context.height = height
        for index in range(CLIP_FRAME_COUNT):
            pixels = np.roll(np.minimum(field, 250), index * PIXELS_PER_FRAME, 0) + np.roll(noise, index**2, 1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def repeat_clip(clip_path: Path, path: Path, frame_count: int) -> None:
    with av.open(str(clip_path)) as clip, av.open(str(path), "w") as container:
        source = clip.streams.video[0]
        stream = container.add_stream_from_template(source)
        for repetition in range(frame_count // CLIP_FRAME_COUNT):
            clip.seek(0)
            for packet in itertools.islice(clip.demux(source), CLIP_FRAME_COUNT):
                packet.pts += repetition * source.duration
                packet.dts += repetition * source.duration
                packet.stream = stream
                container.mux(packet)


def measure_network_ms(pipeline: Pipeline, clip_path: Path) -> float:
    """Return the pipeline's median time on frames that are decoded already."""
    frames = [frame.pixels for frame in read_frames(clip_path)]
    durations = networks.time_interleaved([partial(pipeline, frame) for frame in frames], 1)
    return 1000 * float(np.median(durations))


def main(directory: Path, hardware: str) -> None:
    weedbench.retain_freed_memory()  # as the command line does
    cache = directory / "cache"
    data = "demo:images=6,width=64,height=64"
    options = {"scheme": "sharp-sharp", "steps": 1, "hardware": hardware, "out": directory, "cache": cache}
    (run,) = weedbench.run(seg="steadynet-lite:scale=0.4,pretrained=false", data=data, **options).run
    pipeline = weedbench.load(run, hardware=hardware, records=directory, cache=cache)
    print(f"{pipeline.hardware.fingerprint['name']}, {pipeline.hardware.precision}")
    print("     size  frames  network ms  total ms  added  frames/s  peak MiB")
    for index, (width, height, frame_count) in enumerate(CASES):
        clip_path = directory / f"{width}x{height}.mp4"
        if not clip_path.exists():
            write_clip(clip_path, width, height)
            network_ms = measure_network_ms(pipeline, clip_path)
        path = directory / f"{index}.mp4"
        repeat_clip(clip_path, path, frame_count)
        output_directory = directory / f"predictions-{index}"
        arguments = ("--out", output_directory, "--hardware", hardware, "--records", directory, "--cache", cache)
        _, peak_mib = processes.measure_command("predict", run, path, *arguments)
        (frames_per_second,) = pd.read_csv(output_directory / "predictions.csv")["frames_per_second"]
        total_ms = 1000 / frames_per_second
        print(
            f"{clip_path.stem:>9}{frame_count:8}{network_ms:12.1f}{total_ms:10.1f}{total_ms / network_ms - 1:7.0%}"
            f"{frames_per_second:10.1f}{peak_mib:10.0f}",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), sys.argv[1] if sys.argv[1:] else "cpu")
