"""Users' globs and regular expressions, none of which can be made to take long."""

import re
import unicodedata
from fnmatch import translate
from functools import lru_cache
from typing import Any, cast

MAX_ALTERNATIVES = 100
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WILDCARDS = re.compile(r"\[.*\]|[*?/]", re.DOTALL)


class Glob:
    """Ignores case. Without a slash it matches a name at any depth; with one, the path from the folder."""

    def __init__(self, pattern: str) -> None:
        if pattern.startswith("/") or ".." in pattern.split("/"):
            raise ValueError("must be relative to the folder, such as *.mp3 or 2026/**/*.wav")
        alternatives = _expand(folded(pattern))
        # A name that matches holds one of these, once it is folded.
        self.clues = [max(_WILDCARDS.split(alternative), key=len).strip(".") for alternative in alternatives]
        self._name = re.compile("|".join(translate(a) for a in alternatives if "/" not in a) or "(?!)")
        self._paths = [_segments(alternative) for alternative in alternatives if "/" in alternative]

    def matches(self, path: str) -> bool:
        parts = folded(path).split("/")
        return bool(self._name.match(parts[-1])) or any(_follows(parts, glob) for glob in self._paths)


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """With RE2, whose time is linear. Raises ValueError with the cause."""
    import re2

    options: Any = re2.Options()
    options.log_errors = False
    try:
        return cast(re.Pattern[str], re2.compile(pattern, options))
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(
            f"This is no RE2 pattern: {cause}. Lookarounds and backreferences are out."
        ) from None


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def _expand(pattern: str) -> list[str]:
    done, waiting = [], [pattern]
    while waiting:
        text = waiting.pop()
        if braces := _BRACES.search(text):
            before, after = text[: braces.start()], text[braces.end() :]
            waiting += [before + choice.strip() + after for choice in braces[1].split(",")]
        else:
            done.append(text)
        if len(done) + len(waiting) > MAX_ALTERNATIVES:
            raise ValueError(f"has more than {MAX_ALTERNATIVES} alternatives in braces")
    return done


def _segments(pattern: str) -> list[re.Pattern[str] | None]:
    """None stands for `**`."""
    parts = (pattern + "**" if pattern.endswith("/") else pattern).split("/")
    return [None if part == "**" else re.compile(translate(part)) for part in parts if part not in ("", ".")]


def _follows(parts: list[str], glob: list[re.Pattern[str] | None]) -> bool:
    # Every count of parts that the glob so far can use up: no backtracking, however many `**` there are.
    reached = [0]
    for segment in glob:
        if segment is None:
            reached = list(range(reached[0], len(parts) + 1))
        else:
            reached = [count + 1 for count in reached if count < len(parts) and segment.match(parts[count])]
        if not reached:
            return False
    return reached[-1] == len(parts)
