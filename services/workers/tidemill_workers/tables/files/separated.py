"""CSV and its kin. Arrow splits the cells; this finds the separator, and refuses what Arrow would let pass."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2
from pyarrow import csv

from tidemill import BadInput
from tidemill_common.tables.reading import Reading
from tidemill_workers.tables.files.cells import PADDING, Cells, Grid, Values, tidy
from tidemill_workers.tables.files.layout import Row, find_table, refuse_totals, sample_size
from tidemill_workers.tables.files.limits import MAX_COLUMNS, MAX_ROW_BYTES, check_width, setting
from tidemill_workers.tables.files.text import BLOCK_BYTES, Block

SEPARATORS = ",;\t|"

_DECLARED = re.compile(rb'"?sep=([\t!#-/:-@^|~])"?[,;\t ]*\n', re.IGNORECASE)
_QUOTED = '"[^"]*+(?:""[^"]*+)*+"'
# One column, with decimal commas.
_COMMA_NUMBERS = re.compile(r"[^,;\t|\n]++\n(?=[^,]*+,)(?:(?:-?\d[\d.]*+(?:,\d++)?)?\n)++")
_BYTES = re2.Options()
_BYTES.encoding = re2.Options.Encoding.LATIN1
_BYTES.longest_match = True


def read_separated(blocks: Iterator[Block], options: Reading) -> Grid:
    line, head = 1, b""
    for block in blocks:
        head += block.data
        if head.count(b"\n") > sample_size(options) or len(head) > MAX_ROW_BYTES:
            break
    separator = options.separator
    if declared := _DECLARED.match(head):
        line, head, separator = 2, head[declared.end() :], separator or declared[1].decode()
    text = head.decode()
    separator = separator or _find_separator(text, options)
    sample = _sample(text, line, separator, options)
    for row in sample:
        check_width(len(row.cells), row.line)
    header, data = find_table(sample, options)
    if not data:
        if unread := next((block for block in blocks if block.data.strip()), None):
            raise BadInput(f"The rows before line {unread.line} are empty or too long to be a table's.")
        return Grid(iter(()), header)
    # Some programs end the header with a separator and not the rows, or the reverse.
    named = max(Row(0, header).filled, default=len(header) - 1) + 1
    fits = named <= len(data[0].cells) and max(data[0].filled) < len(header)
    width = len(data[0].cells) if fits else len(header)
    body = Block(data[0].line, head.split(b"\n", data[0].line - line)[-1])
    splitter = _Splitter(separator, width, len(header), options)
    rest = _without_footer(chain([body], blocks), options.footer_rows or 0, separator)
    cells = refuse_totals(map(splitter.split, splitter.whole_rows(rest)), options)
    return Grid(cells, header, None if separator == ";" else ".")


def _sample(text: str, line: int, separator: str, options: Reading) -> list[Row]:
    """The first rows that are not empty, split leniently: a title need not be good CSV."""
    sign = re.escape(separator)
    quoted = f"{_padding(separator)}({_QUOTED}){_padding(separator)}" if options.quotes else "((?!))"
    cell = re.compile(f"(?:{quoted}|([^{sign}\n]*+))({sign}|\n)")
    empty_rows = re.compile(f"(?:[{sign} \t]*+\n)*+")

    def rows(line: int) -> Iterator[Row]:
        start = 0
        while (skipped := empty_rows.match(text, start)) and skipped.end() < len(text):
            row = Row(line + skipped[0].count("\n"), cells := [])
            for match in islice(cell.finditer(text, skipped.end()), MAX_COLUMNS + 1):
                cells.append(match[1][1:-1].replace('""', '"') if match[1] else match[2])
                if match[3] == "\n":
                    break
            line, start = line + text.count("\n", start, match.end()), match.end()
            yield row
            if len(cells) > MAX_COLUMNS:
                return

    return list(islice(rows(line), sample_size(options)))


def _find_separator(text: str, options: Reading) -> str:
    """The one that gives the most rows of one width."""
    if _COMMA_NUMBERS.fullmatch(text):
        return ";"
    scores = {}
    for separator in SEPARATORS:
        rows = [row for row in _sample(text, 1, separator, options) if row.line >= (options.header_row or 0)]
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        if not widths:
            continue
        width, count = widths.most_common(1)[0]
        # In a table of one column, a few values may hold the sign.
        if len(rows[0].cells) > 1 or (len(rows[-1].cells) > 1 and count > 1) or 2 * count > len(rows):
            stray_quotes = any(cell.count('"') % 2 for row in rows for cell in row.cells)
            scores[separator] = (count / len(rows), not stray_quotes, separator == "\t", width > 2)
    best = [separator for separator, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        example = setting(f'separator: "{best[1]}"')
        raise BadInput(
            f"Both {best[0]!r} and {best[1]!r} could separate the cells. Say which, as in {example}."
        )
    return best[0] if best else ","


def _padding(separator: str) -> str:
    return "" if separator == " " else " *"


def _without_footer(blocks: Iterator[Block], count: int, separator: str) -> Iterator[Block]:
    held = None
    for block in blocks:
        if not count:
            yield block
        elif held and len(block.data) < BLOCK_BYTES // 4:
            held = Block(held.line, held.data + block.data)
        else:
            yield from [held] if held else []
            held = block
    if held:
        data = held.data
        for _ in range(count):
            data = data[: data.rstrip(f'{separator}" \t\n'.encode()).rfind(b"\n") + 1]
        yield from [Block(held.line, data)] if data else []


class _Splitter:
    def __init__(self, separator: str, width: int, headings: int, options: Reading) -> None:
        self._separator, self._width, self._headings, self._options = separator, width, headings, options
        sign, padding = f"\\x{ord(separator):02x}", _padding(separator)
        cell = f'{padding}(?:"(?:[^"]|"")*"{padding}|[^" {sign}\\n][^{sign}\\n]*)?'
        self._good_rows = re2.compile(f"(?:{cell}(?:{sign}{cell})*\\n)*".encode(), _BYTES)
        self._padded_quote = re.compile(f"(?<![^{sign}\\n]){padding}({_QUOTED})".encode())
        self._may_be_padded = re2.compile(f'(?:^|[{sign}\\n]) +"'.encode(), _BYTES)

    def whole_rows(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Cuts between rows. Arrow would take an unclosed quote, and the rows after it, for one cell."""
        rest = Block(0, b"")
        for block in blocks:
            line, data = Block(rest.line, rest.data + block.data) if rest.data else block
            if not self._options.quotes or b'"' not in data:
                yield block
                continue
            end = self._good_rows.match(data).end()
            good, rest = data[:end], Block(line + data.count(b"\n", 0, end), data[end:])
            if good:
                padded = self._may_be_padded.search(good)
                yield Block(line, self._padded_quote.sub(rb"\1", good) if padded else good)
            if len(rest.data) > MAX_ROW_BYTES:
                break
        if rest.data:
            raise BadInput(
                f"Line {rest.line} has a quote that is not closed where its cell ends, within "
                f'{MAX_ROW_BYTES >> 20} MB. The file may be cut off. A quote inside quotes is written twice (""). '
                f"If quotes mean nothing in this file, set {setting('quotes: false')}."
            )

    def split(self, block: Block) -> Cells:
        table, ragged = self._parse(block.data)
        columns: list[Values] = [column.combine_chunks() for column in table.columns]
        # Arrow numbers rows, and a row is longer than a line by the line ends in its cells.
        heights = np.ones(len(table) + len(ragged), np.int64)
        kept = np.ones(len(heights), bool)
        kept[list(ragged)] = False
        if len(heights) != block.data.count(b"\n"):
            for values in columns:
                heights[kept] += np.asarray(pc.count_substring(values, "\n"))
        lines = block.line + np.cumsum(heights) - heights
        for index, count in ragged.items():
            if count:
                raise self._ragged(lines[index], count, self._width)
        cells = tidy(columns, lines[kept], self._options.exact_text)
        for place in range(self._headings, self._width):
            if (index := pc.index(cells.columns[place].is_valid(), True).as_py()) >= 0:
                raise self._ragged(cells.lines[index], self._width, self._headings)
        return cells

    def _parse(self, data: bytes) -> tuple[pa.Table, dict[int, int]]:
        """The rows of the right width; and the others' widths by index, with 0 for an empty row."""
        ragged: dict[int, int] = {}

        def note(row: csv.InvalidRow) -> Literal["skip"]:
            assert row.number is not None
            ragged[row.number - 1] = row.actual_columns if row.text.strip(PADDING + self._separator) else 0
            return "skip"

        names = [str(place) for place in range(self._width)]
        table = csv.read_csv(
            io.BytesIO(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=self._separator,
                quote_char='"' if self._options.quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return table, ragged

    def _ragged(self, line: int, count: int, expected: int) -> BadInput:
        cause = (
            f"Put quotes around a value that holds {self._separator!r}"
            if count > expected
            else "The file may be cut off. Complete the row"
        )
        return BadInput(
            f"Line {line} has {count} {'cell' if count == 1 else 'cells'} where the table has {expected}. {cause}, "
            f"or set `separator`, `header_row` or `footer_rows` in {setting('...')}."
        )
