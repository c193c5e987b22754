"""A job's `when`, as users write it."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tidemill_common.catalog.names import FolderPath, Name
from tidemill_common.durations import Duration, PositiveDuration
from tidemill_common.patterns import Glob, compile_pattern
from tidemill_common.rules.fields import METADATA
from tidemill_common.rules.times import check_format
from tidemill_common.schedules.clock import ZoneName
from tidemill_common.validation import Document, Fault, as_list, shown, suggest

MAX_NEEDS = 32
MAX_COUNT = 1_000_000
MAX_GLOBS = 100
_KEY_WORDS = ("dataset", "folder", "day")


def _lower(word: object) -> object:
    return word.strip().lower() if isinstance(word, str) else word


def _glob(pattern: str) -> str:
    if not pattern.strip():
        raise ValueError('An empty pattern matches nothing. Write one such as "*.png", or remove it.')
    try:
        Glob(pattern)
    except ValueError as error:
        raise ValueError(f"This pattern {error}.") from None
    return pattern


def _type_glob(pattern: str) -> str:
    if "/" not in pattern and pattern.strip() != "*":
        raise ValueError(
            f"{shown(pattern)} is no media type. Write one as in image/png or image/*, or use `name`."
        )
    return pattern.strip().lower()


def _pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


def _field(field: str) -> str:
    if not field.startswith(METADATA) or field == METADATA:
        raise ValueError(f"Name a metadata field, as in metadata.site, not {shown(field)}.")
    return field


def _name_or_field(field: str) -> str:
    return field if field == "name" else _field(field)


def _share(written: object) -> float:
    text = str(written).strip().replace(",", ".")
    with suppress(ValueError):
        if 0 < (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) <= 1:
            return share
    raise ValueError('Give a share above 0 and up to 1, as in 0.98 or "98%".')


def _count(written: object) -> int:
    text = str(written).strip().removesuffix(".0")
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_COUNT):
        raise ValueError(f"Give a whole number from 1 to {MAX_COUNT:,}, not {shown(written)}.")
    return int(text)


def _count_or_field(written: object) -> int | str:
    return _field(written) if isinstance(written, str) and written[:1].isalpha() else _count(written)


def _area(area: Any) -> Any:
    from tidemill_common.rules.coverage import geometry_of

    if isinstance(area, str):
        return _field(area)
    if not geometry_of(area).area:
        raise ValueError("This encloses no area.")
    return area


def _key_word(part: object) -> object:
    if not isinstance(part, str) or part.startswith(METADATA):
        return _field(part) if isinstance(part, str) else part
    if _lower(part) not in _KEY_WORDS:
        fix = suggest(part, [*_KEY_WORDS, "metadata.FIELD", "{pattern: ...}", "{day: ZONE}"])
        raise ValueError(f"Unknown key part {shown(part)}. {fix}")
    return _lower(part)


Pattern = Annotated[str, Field(max_length=1000), AfterValidator(_pattern)]
MetadataField = Annotated[str, AfterValidator(_field)]
Count = Annotated[int, BeforeValidator(_count)]
Share = Annotated[float, BeforeValidator(_share)]
_Text = Annotated[str, Field(max_length=1000)]
_FEW = Field(min_length=1, max_length=MAX_GLOBS)
Globs = Annotated[tuple[Annotated[_Text, AfterValidator(_glob)], ...], _FEW, BeforeValidator(as_list)]
Types = Annotated[tuple[Annotated[_Text, AfterValidator(_type_glob)], ...], _FEW, BeforeValidator(as_list)]
EventName = Literal[
    "file.added", "file.removed", "dataset.added", "dataset.removed", "metadata.added", "metadata.removed"
]


class Time(Document):
    source: Annotated[str, AfterValidator(_name_or_field)] = Field(
        default="name", alias="from", description="`name`, or a field such as `metadata.taken`."
    )
    pattern: Pattern | None = Field(default=None, description="Picks the timestamp out of the text.")
    format: Annotated[str, AfterValidator(check_format)] | None = Field(
        default=None, description="As for strptime, or `epoch` or `epoch_ms`. Absent: year first."
    )
    timezone: ZoneName = Field(default="UTC", description="Of timestamps that give no offset.")


class KeyPart(Document):
    pattern: Pattern | None = Field(default=None, description="Its groups, or its whole match, in the name.")
    day: ZoneName | None = Field(default=None, description="The calendar day of `time`, in this zone.")

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.pattern is None) == (self.day is None):
            raise ValueError("Give either `pattern` or `day`. Each is a part of its own.")
        return self


class Covers(Document):
    area: Annotated[Any, AfterValidator(_area)] = Field(
        description="[west, south, east, north], a GeoJSON polygon, or a metadata field that holds one."
    )
    share: Share = 1
    bounds: MetadataField = Field(default="metadata.bbox", description="Where each member's box is.")


class Filter(Document):
    name: Globs | None = Field(default=None, description="Globs for the file's name, or else the dataset's.")
    type: Types | None = Field(
        default=None, description="Media type globs. A dataset has those of its files."
    )
    metadata: dict[str, Any] | None = Field(
        default=None, description='What it must contain. "*" is any value.'
    )
    on: Annotated[Literal["file", "dataset", "folder"] | None, BeforeValidator(_lower)] = Field(
        default=None, description="For metadata records: what they are on."
    )


class Need(Filter):
    count: Count | None = Field(default=None, description="Exactly this many. Default: 1.")
    at_least: Count | None = None
    expected: Annotated[int | str, BeforeValidator(_count_or_field)] | None = Field(
        default=None, description="How many should come."
    )
    share: Share | None = Field(default=None, description="Of `expected`. Default: all.")
    covers: Covers | None = None
    time: Time | None = Field(default=None, description="In place of the rule's.")

    @property
    def is_open_ended(self) -> bool:
        return bool(self.at_least or self.expected or self.covers)

    @model_validator(mode="after")
    def _one_way_to_count(self) -> Self:
        if self.count and self.is_open_ended:
            raise Fault(
                "`count` is exact. Remove it, or remove `at_least`, `expected` and `covers`.", "count"
            )
        if self.share and not self.expected:
            raise Fault(
                "Say what it is a share of, as in `expected: 240` or `expected: metadata.count`.", "share"
            )
        return self


class When(Filter):
    event: Annotated[EventName, BeforeValidator(_lower)]
    folder: FolderPath = Field(default="/", description="And everything below it.")
    key: Annotated[
        tuple[Annotated[str | KeyPart, BeforeValidator(_key_word)], ...], BeforeValidator(as_list)
    ] = Field(default=("dataset",), max_length=16, description="What members of one group have in common.")
    need: dict[Name, Need] | None = Field(
        default=None, min_length=1, max_length=MAX_NEEDS, description="Absent: every matching event fires."
    )
    time: Time = Field(default=Time(), description="Where a member's timestamp is, for `day` and `within`.")
    within: Duration | None = Field(default=None, description="How far apart members' times may be.")
    quiet: Duration | None = Field(
        default=None, description="How long a group that has enough waits for more. Default: PT10S."
    )
    deadline: PositiveDuration | None = Field(default=None, description="From a group's first member.")
    on_deadline: Annotated[Literal["expire", "fire"], BeforeValidator(_lower)] = "expire"
    overdue_after: PositiveDuration | None = Field(
        default=None, description="When a waiting group is flagged. Absent: by how long the others took."
    )
    rule: str | None = Field(default=None, description="A Python rule that decides, in place of `need`.")
    options: dict[str, Any] | None = Field(default=None, alias="with", description="For the Python rule.")

    @property
    def is_open_ended(self) -> bool:
        return bool(self.rule) or any(need.is_open_ended for need in (self.need or {}).values())

    @property
    def has_day(self) -> bool:
        return any(part == "day" or (isinstance(part, KeyPart) and part.day) for part in self.key)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        about_records = self.event.startswith("metadata.")
        unread = not (self.within or self.has_day) and "Nothing reads it. Add `within`, or `day` to the key."
        faults = {
            "need": self.rule and self.need and "A Python rule says what it needs. Remove `need` or `rule`.",
            "with": self.options
            and not self.rule
            and "These are a Python rule's options. Name it as `rule`.",
            "on": self.on and not about_records and "`on` is for metadata events. Remove it.",
            "time": self.time != Time() and unread,
            "deadline": self.deadline and not self.need and "Only a rule with `need` has a deadline.",
            "on_deadline": self.on_deadline == "fire" and not self.deadline and "Add a `deadline`.",
            "quiet": self.quiet
            and not self.is_open_ended
            and "A group with exact counts fires at once. Use `at_least` in a need, or remove this.",
            "within": self.within
            and (not self.need or self.is_open_ended or self.has_day)
            and "`within` matches needs with exact counts, across days. Use no `day`, `at_least` or `covers`.",
        }
        if self.within is not None and not self.within:
            raise Fault("Give a tolerance above zero, such as PT0.001S.", "within")
        for field, message in faults.items():
            if isinstance(message, str) and message:
                raise Fault(message, field)
        for name, need in (self.need or {}).items():
            if need.time and unread:
                raise Fault(unread, "need", name, "time")
        return self
