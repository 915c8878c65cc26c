"""Define the type of a row's id in validated input."""

from typing import Annotated

from pydantic import Field

# A larger number would overflow in the database's driver.
Id = Annotated[int, Field(ge=0, le=2**63 - 1)]
