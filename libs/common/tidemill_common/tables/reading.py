"""How to read a tabular file, where the file itself leaves a doubt: a job's `snapshot: {read: {...}}`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from tidemill_common.validation import Document, as_list, shown

ColumnType = Literal["text", "integer", "decimal", "float", "boolean", "date", "timestamp", "time"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]


class Reading(Document):
    sheet: str | None = Field(
        None, coerce_numbers_to_str=True, description="The name of the workbook's sheet to read."
    )
    separator: str | None = Field(None, description="The character between cells, or `tab`.")
    quotes: bool = Field(True, description="False if a double quote is an ordinary character.")
    encoding: str | None = Field(None, description="The encoding of text that is not Unicode.")
    header_row: int | None = Field(
        None, ge=0, le=1000, description="The line or sheet row with the column names, or 0 if there is none."
    )
    first_row: int | None = Field(
        None, ge=1, le=1000, description="The line or sheet row at which the data begins."
    )
    footer_rows: int | None = Field(None, ge=0, le=100, description="How many rows to leave off the end.")
    date_order: DateOrder | None = Field(None, description="How to read a date such as 01/02/2024.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark.")
    nulls: Annotated[list[str] | None, BeforeValidator(as_list)] = Field(
        None, max_length=100, description="The words that stand for no value, in every column."
    )
    exact_text: bool = Field(False, description="True to keep the padding and accents of cells as written.")
    types: dict[str, ColumnType] = Field(default_factory=dict, description="Types, by column name.")

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        if separator.lower() in ("tab", "\\t"):
            return "\t"
        if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
            raise ValueError(f'{shown(separator)} cannot separate cells. Use one sign, such as ";", or tab.')
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None:
                "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(
                f"Unknown encoding {shown(encoding)}. Use a name such as windows-1252 or shift_jis."
            ) from None
        return encoding
