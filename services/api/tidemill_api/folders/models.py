from typing import Self

from pydantic import Field

from tidemill_api.answers import Answer
from tidemill_common.catalog.names import FolderPath
from tidemill_common.validation import Document


class NewFolder(Document):
    path: FolderPath


class FolderMove(Document):
    path: FolderPath
    to: FolderPath = Field(description="Its new path. If that folder exists, the two are merged.")


class Folder(Answer):
    path: str
    name: str
    """The last part of its path."""

    @classmethod
    def at(cls, path: str) -> Self:
        return cls(path=path, name=path.rpartition("/")[2])
