"""Makes the examples' input: python examples/rules/make_files.py [--seed N] [FOLDER]"""

import argparse
import json
import random
import wave
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from PIL import Image, ImageDraw

SETS = 15
DELIVERIES = 6
RATE = 8000
# The camera's clock shows local time, and the probe counts milliseconds since 1970.
LAST_SHOT_OF_THE_DAY = datetime(2027, 1, 3, 23, 59, 59, tzinfo=ZoneInfo("Europe/Madrid"))


def make_media(folder: Path, chance: random.Random) -> None:
    """90 files, shuffled over several deliveries."""
    endings = {
        "scene": ("left.png", "right.png"),
        "song": ("sample_bass.wav", "sample_lead.wav"),
        "talk": ("part1.wav", "part2.wav"),
    }
    names = [f"{kind}{n:02}_{end}" for kind in endings for n in range(1, SETS + 1) for end in endings[kind]]
    chance.shuffle(names)
    for place, name in enumerate(names):
        path = folder / f"delivery-{place % DELIVERIES + 1}" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (draw if path.suffix == ".png" else play)(path, chance)


def make_sensors(folder: Path, chance: random.Random) -> None:
    """A shot every ten minutes, twelve on each side of midnight, and a reading just after each but one."""
    for sensor in ("camera", "probe"):
        (folder / sensor).mkdir(parents=True, exist_ok=True)
    for step in range(-11, 13):
        shot = LAST_SHOT_OF_THE_DAY + step * timedelta(minutes=10)
        draw(folder / "camera" / f"cam_{shot:%Y%m%d_%H%M%S}.png", chance)
        if step != 5:
            millis = int(shot.timestamp()) * 1000 + chance.randrange(1100, 2900)
            reading = json.dumps({"celsius": chance.randrange(1, 40)})
            (folder / "probe" / f"probe_{millis}.json").write_text(reading)


def draw(path: Path, chance: random.Random) -> None:
    def colour() -> tuple[int, ...]:
        return tuple(chance.randbytes(3))

    image = Image.new("RGB", (64, 48), colour())
    for _ in range(4):
        ImageDraw.Draw(image).circle((chance.randrange(64), chance.randrange(48)), 10, colour())
    image.save(path)


def play(path: Path, chance: random.Random) -> None:
    seconds = np.arange(RATE // 4) / RATE
    pitches = [220 * 2 ** (chance.randrange(24) / 12) for _ in range(chance.randrange(3, 7))]
    notes = [12_000 * np.sin(2 * np.pi * pitch * seconds) * np.exp(-6 * seconds) for pitch in pitches]
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, RATE, 0, "NONE", ""))
        sound.writeframes(np.concatenate(notes).astype("<i2").tobytes())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Make the input files of the rules' examples.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).with_name("files"))
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    if given.folder.exists() and any(given.folder.iterdir()):
        parser.error(f"{given.folder} is not empty. Delete it, or name another folder.")
    make_media(given.folder / "media", random.Random(given.seed))
    make_sensors(given.folder / "sensors", random.Random(given.seed))
    print(f"The files are in {given.folder}")
