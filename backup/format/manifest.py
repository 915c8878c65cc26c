"""Define a backup's manifest, its member names and the limits of the format."""

from pathlib import PureWindowsPath

from pydantic import AwareDatetime, BaseModel

from backup.format.coverage import Migrations

FORMAT = 1
MANIFEST, MANIFEST_CHECKSUM, SECRETS = "manifest.json", "manifest.sha256", "secrets.bin"

MAX_BYTES = 100 * 10**9
MAX_MEMBERS = 200_000
MAX_RECORD_BYTES = 64 * 2**20


class Member(BaseModel):
    size: int
    sha256: str
    rows: int = 0


class Manifest(BaseModel):
    format: int
    made_at: AwareDatetime
    host: str
    database: str
    deployment_id: str
    environment: str
    time_zone: str
    migrations: list[tuple[str, str]]
    tables: dict[str, Member] = {}
    files: dict[str, Member] = {}
    secrets: Member | None = None
    # Tables by their label, each with the reason.
    left_out: dict[str, str] = {}
    files_left_out: int = 0

    @property
    def migration_state(self) -> Migrations:
        return frozenset(self.migrations)

    def members(self) -> dict[str, Member]:
        """Map each name in the zip to its size and checksum."""
        return {
            **{table_path(label): member for label, member in self.tables.items()},
            **{file_path(name): member for name, member in self.files.items()},
            **({SECRETS: self.secrets} if self.secrets else {}),
        }


def table_path(label: str) -> str:
    return f"tables/{label}.jsonl"


def file_path(name: str) -> str:
    return f"files/{name}"


def is_safe_path(name: str) -> bool:
    """Check that a relative path stays inside its folder on every operating system."""
    parts = name.replace("\\", "/").split("/")
    return not any(part.strip(". ") == "" or PureWindowsPath(part).drive for part in parts)
