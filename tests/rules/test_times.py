"""Timestamps as people and devices write them."""

import random
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from tidemill_common.rules.times import read_time

MADRID = ZoneInfo("Europe/Madrid")


def read(value, written_as=None):
    return read_time(value, written_as, MADRID, needs_clock=True)


def moments(seed):
    chance = random.Random(seed)
    for _ in range(300):
        yield chance, datetime(1999, 1, 1) + timedelta(seconds=chance.randrange(40 * 365 * 86400))


@pytest.mark.parametrize(
    "form",
    [
        "IMG_{0:%Y%m%d_%H%M%S}.jpg",
        "DJI_{0:%Y%m%d%H%M%S}_0001_D.JPG",
        "Screenshot_{0:%Y%m%d-%H%M%S}.png",
        "Screenshot from {0:%Y-%m-%d %H-%M-%S}.png",
        "Screenshot {0:%Y-%m-%d %H%M%S}.png",
        "WhatsApp Image {0:%Y-%m-%d at %H.%M.%S} (1).jpeg",
        "Screenshot {0:%Y-%m-%d} at {1}.{0:%M.%S}\u202f{0:%p}.png",
        "Recording {0:%Y-%m-%d %I.%M.%S %p}.m4a",
        "note {0:%Y-%m-%d}, {1}-{0:%M-%S}{2}.txt",
        "{0:%Y-%m-%d %H.%M.%S} Amsterdam.jpg",
        "{0:%Y-%m-%d %H.%M.%S}pm10.csv",
        "{0:%Y_%m_%d_%H_%M_%S}_left.bin",
        "{0:%Y.%m.%d - %H.%M.%S}.mp4",
        "vlcsnap-{0:%Y-%m-%d-%Hh%Mm%Ss}.png",
        "{0:%Y:%m:%d %H:%M:%S}",
        "{0:%Y/%m/%d} {0.hour}:{0:%M:%S}",
        "{0.year}-{0.month}-{0.day} {0.hour}:{0:%M:%S}",
        "{0:%Y/%m/%d/%H%M%S}.wav",
        "2001-02-03/cam7_{0:%Y%m%dT%H%M%S}.png",
        "run_20010203_040506/cam7_{0:%Y%m%dT%H%M%S}.png",
        "{0:%Y-%m-%d__%H-%M-%S}/20010203.png",
        "S2A_MSIL1C_{0:%Y%m%dT%H%M%S}_N0204_R031_T53NMJ_20400104T091500.zip",
        "serial 12345678 {0:%Y%m%d %H%M%S}",
    ],
)
def test_a_local_time_is_read_to_the_second(form):
    for _, moment in moments(form):
        name = form.format(moment, moment.hour % 12 or 12, f"{moment:%p}".lower())
        assert read(name) == moment.replace(tzinfo=MADRID).astimezone(UTC), name


@pytest.mark.parametrize(
    "form",
    [
        "{0:%Y-%m-%dT%H:%M:%S}{1}:{2}",
        "{0:%Y-%m-%d %H:%M:%S %z}",
        "cam_{0:%Y%m%dT%H%M%S%z}.png",
        "cam_{0:%Y-%m-%dT%H_%M_%S}{1}_{2}.png",
        "{0:%Y-%m-%d %H:%M:%S} UTC{1}:{2}",
        "{0:%Y-%m-%d %I:%M:%S %p} GMT{1}{2}",
    ],
)
def test_an_offset_counts_in_place_of_the_zone(form):
    for chance, moment in moments(form):
        minutes = chance.choice([-660, -210, -60, 0, 120, 330, 345, 840])
        moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
        name = form.format(moment, f"{moment:%z}"[:3], f"{moment:%z}"[3:])
        assert read(name) == moment, name


@pytest.mark.parametrize(
    ("value", "written_as", "utc"),
    [
        ("PXL_20270104_063000123.jpg", None, "05:30:00.123"),
        ("stereoTop 2027-01-04__06-30-00-123", None, "05:30:00.123"),
        ("log_20270104_063000_123456.txt", None, "05:30:00.123456"),
        ("2027-01-04T06-30-00-250Z.json", None, "06:30:00.25"),
        ("2027-01-04T06:30:00,123456789z", None, "06:30:00.123456"),
        ("2027-01-04 06:30:00.5-05", None, "11:30:00.5"),
        ("2027-01-04 06:30:00 GMT+2", None, "04:30"),
        ("2027-01-04 06:30 GMT", None, "06:30"),
        ("20270104_063000Zoom.mp4", None, "05:30"),
        ("IMG_20270104_063000-02.jpg", None, "05:30"),
        ("4 January 2027 06:30", None, "05:30"),
        (1799044200.5, None, "06:30:00.5"),
        ("1799044200", "epoch", "06:30"),
        ("1799044200250", "epoch_ms", "06:30:00.25"),
        ("04-01-2027_0630", "%d-%m-%Y_%H%M", "05:30"),
    ],
)
def test_fractions_zones_and_formats(value, written_as, utc):
    assert read(value, written_as) == datetime.fromisoformat(f"2027-01-04T{utc}Z")


@pytest.mark.parametrize(
    "name",
    ["VID-20270104-WA0001.mp4", "2027-01-04 report 12.pdf", "scan 2027.01.04_1.tif", "20270104_123.png"],
)
def test_a_date_alone_is_that_day_everywhere_and_no_time(name):
    assert read_time(name, None, MADRID, needs_clock=False) == datetime(2027, 1, 4)
    with pytest.raises(ValueError, match="no time of day"):
        read(name)


@pytest.mark.parametrize(
    "value",
    [
        *("IMG_0042.jpg", "04-01-2027_0630.png", "01/04/2027 06:30", "2027-02-30T06:30", "v2027.1.4.zip", ""),
        *("1799044200.png", 20270104, 1799044200250, True, float("nan"), 1e300, None, {"at": 1}),
    ],
)
def test_what_could_be_misread_is_refused_with_the_fix(value):
    with pytest.raises(ValueError, match=r"holds no timestamp .*time\.format"):
        read(value)
