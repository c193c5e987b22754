import unicodedata
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field, StrictBool, StringConstraints, field_validator

from tidemill_api.answers import Answer
from tidemill_common.access.first_admin import FIRST_TOKEN
from tidemill_common.access.roles import Role
from tidemill_common.validation import Document


def _printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError("Remove the line break, tab or other invisible character.")
    return unicodedata.normalize("NFC", name)


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), AfterValidator(_printable)
]


class NewUser(Document):
    name: Name
    admin: StrictBool = Field(default=False, description="An admin sees and changes everything.")
    role: Role = Field(default=Role.EDITOR, description="A consumer's jobs run only on demand.")


class UserChange(Document):
    role: Role


class NewToken(Document):
    name: Name = Field(description="What it is for.")

    @field_validator("name")
    @classmethod
    def _not_reserved(cls, name: str) -> str:
        # The next start would revoke it.
        if name == FIRST_TOKEN:
            raise ValueError("This name is kept for the first admin's own token. Choose another.")
        return name


class Account(Answer):
    id: str
    name: str
    admin: bool
    role: Role
    created_at: datetime


class Token(Answer):
    id: str
    user_id: str
    name: str
    created_at: datetime


class CreatedToken(Token):
    token: str
    """Shown only here: the server keeps just its hash."""
