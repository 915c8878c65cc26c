"""Move the passwords among a flow's `env` values into named secrets."""

import hashlib
import json
import re
from collections.abc import Iterator

from core import placeholders
from core.encrypted import LONGEST
from core.secrets.scrubbing import SHORTEST
from jobs.spec import variables

# A name that only starts with such a word, like PASSWORD_FIELD, is more likely a label or an id.
_NAMES_A_PASSWORD = re.compile(
    r"(password|passwd|passcode|passphrase|pwd|secret|token|(api|secret)_?key|密码|(^|_)(pass|pin|pw))_?\d*$",
    re.IGNORECASE,
)


class Passwords:
    """The passwords of one flow, by the names of their secrets. Loading the flow again gives the same names."""

    def __init__(self, flow_key: str) -> None:
        self._suffix = hashlib.sha256(flow_key.encode()).hexdigest()[:6]
        self._values: dict[str, str] = {}

    def hide(self, name: str, value: str) -> str:
        """Return a reference to a secret in place of a password, and any other value as it is."""
        plain = value.replace("$${", "${")
        if not _NAMES_A_PASSWORD.search(name) or placeholders.names(value) or not SHORTEST <= len(plain) <= LONGEST:
            return value
        secret = first = re.sub(r"\W", "_", f"maestro_{name[:60]}_{self._suffix}").lower()
        while self._values.setdefault(secret, plain) != plain:
            secret = f"{first}_{len(self._values)}"
        return f"${{{variables.SECRET}{secret}}}"

    def used_in(self, job: object) -> Iterator[tuple[str, str]]:
        """Yield the name and value of each secret that the converted job refers to."""
        used = placeholders.names(json.dumps(job, ensure_ascii=False))
        return ((secret, value) for secret, value in self._values.items() if variables.SECRET + secret in used)
