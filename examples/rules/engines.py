"""The engines of the rules' examples. They need Pillow and NumPy."""

import json
import wave
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from tidemill import BadInput, Input, Task, engine

Result = dict[str, Any]
GAUGE_HEIGHT = 8


@engine("combine-images", takes="image/*")
def combine_images(task: Task) -> Result:
    """Puts the left and the right image side by side."""
    return _give_row(task, "combined.png", [*task.needed("left"), *task.needed("right")])


@engine("mix-samples", takes="audio/*")
def mix_samples(task: Task) -> Result:
    """Plays the samples at once, each at an equal share of the volume."""
    rate, sounds = _read_sounds(task.needed("samples"))
    mix = np.zeros(max(map(len, sounds)))
    for sound in sounds:
        mix[: len(sound)] += sound / len(sounds)
    return _give_sound(task, "mix.wav", rate, mix)


@engine("join-recordings", takes="audio/*")
def join_recordings(task: Task) -> Result:
    """Plays the second part after the first."""
    rate, sounds = _read_sounds([*task.needed("first"), *task.needed("second")])
    return _give_sound(task, "whole.wav", rate, np.concatenate(sounds))


@engine("add-gauge", takes=["image/*", "application/json"])
def add_gauge(task: Task) -> Result:
    """Draws the probe's temperature under the camera's shot, a pixel for each degree."""
    [camera], [probe] = task.needed("camera"), task.needed("probe")
    celsius = json.loads(probe.path.read_bytes())["celsius"]
    with Image.open(camera.path) as shot:
        frame = Image.new("RGB", (shot.width, shot.height + GAUGE_HEIGHT), "white")
        frame.paste(shot)
        frame.paste("red", (0, shot.height, max(0, round(celsius)), frame.height))
    frame.save(path := task.scratch / "frame.png")
    # The name keeps the shot's time, by which the next rule finds the frame's day.
    task.add_file(PurePosixPath(camera.name).name.replace("cam_", "frame_"), path)
    task.add_metadata({"celsius": celsius})
    return {"from": _names(task), "celsius": celsius}


@engine("stitch-day", takes="image/*")
def stitch_day(task: Task) -> Result:
    """Puts a day's frames in a row, in the order of their times."""
    frames = task.needed("frames")
    warmest = max(frame.metadata["celsius"] for frame in frames)
    return _give_row(task, "day.png", frames) | {"warmest": warmest}


def _give_row(task: Task, name: str, inputs: list[Input]) -> Result:
    images = [Image.open(each.path).convert("RGB") for each in inputs]
    row = Image.new("RGB", (sum(image.width for image in images), max(image.height for image in images)))
    left = 0
    for image in images:
        row.paste(image, (left, 0))
        left += image.width
    row.save(path := task.scratch / name)
    task.add_file(name, path)
    return {"from": _names(task), "size": row.size}


def _read_sounds(inputs: list[Input]) -> tuple[int, list[np.ndarray]]:
    rates, sounds = set(), []
    for each in inputs:
        with wave.open(str(each.path)) as sound:
            rates.add(sound.getframerate())
            if (sound.getnchannels(), sound.getsampwidth(), len(rates)) != (1, 2, 1):
                raise BadInput(f"{each.name} must be 16-bit mono WAV, at the same rate as the others.")
            sounds.append(np.frombuffer(sound.readframes(sound.getnframes()), "<i2"))
    return rates.pop(), sounds


def _give_sound(task: Task, name: str, rate: int, samples: np.ndarray) -> Result:
    with wave.open(str(path := task.scratch / name), "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(samples.round().astype("<i2").tobytes())
    task.add_file(name, path)
    return {"from": _names(task), "seconds": len(samples) / rate}


def _names(task: Task) -> list[str]:
    return [each.name for each in task.inputs]
