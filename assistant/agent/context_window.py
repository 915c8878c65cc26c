"""Tell that the model's context is full, from a server's error or from the token counts of a reply that hides it."""

import json
import re
from dataclasses import dataclass
from typing import Any

from core.phrases import UserError, phrase

# No status code says it, and each server has its own words. 1261 is GLM's code, in either language.
_TOO_LONG = re.compile(
    r"context.(length|size|window)|too (long|many tokens)|token limit|input length|超长|max_seq_len"
    r"|exceeds (the )?max(imum)? (length|number of tokens)|maximum (prompt|model) length|\"code\": ?\"?1261\b",
    re.I,
)
# No tokenizer gets more of a prompt into one token.
MOST_BYTES_PER_TOKEN = 6
# A request that is so much longer than the one before it has more tokens, unless some of it was dropped.
GROWTH_BYTES = 100
_USUAL_SIZES = [2**power for power in range(11, 19)]


class ContextFull(UserError):
    """A conversation that exceeds the model's context window."""


def too_small() -> UserError:
    reason = phrase(
        "The model's context is too small, even for one screen. Give it 16,000 tokens or more. In Ollama, set "
        "OLLAMA_CONTEXT_LENGTH."
    )
    return UserError(reason)


def says_full(status: int, body: str) -> bool:
    return status == 413 or (status != 429 and bool(_TOO_LONG.search(body)))


@dataclass(frozen=True)
class PromptSize:
    """The bytes of a request's text, and the tokens that the server says it read."""

    sent: int
    read: int

    @classmethod
    def of(cls, messages: list[Any], tools: list[Any], read: int) -> "PromptSize":
        # A picture has a price of its own, and most chat templates leave earlier reasoning out.
        texts = [[each["content"], each.get("tool_calls")] for each in messages if isinstance(each["content"], str)]
        return cls(len(json.dumps([texts, tools], ensure_ascii=False).encode(errors="replace")), read)


def was_cut(data: Any, size: PromptSize, before: PromptSize | None) -> bool:
    """Tell whether a reply was made from only a part of the conversation, or ran into the context's end.

    Ollama drops the oldest messages, the request first, and answers as if nothing had happened.
    """
    ending, written = data["choices"][0].get("finish_reason"), (data.get("usage") or {}).get("completion_tokens")
    if ending == "model_context_window_exceeded" or (ending == "length" and size.read + (written or 0) in _USUAL_SIZES):
        return True
    is_ollama = data.get("system_fingerprint") == "fp_ollama"
    # Other servers may count oddly, without their cache for one. They are doubted only just below a usual size.
    if not (is_ollama or any(0.8 < size.read / n <= 1 for n in _USUAL_SIZES)):
        return False
    if before and size.sent > before.sent + GROWTH_BYTES:
        expected = before.read * size.sent / before.sent
        if size.read <= before.read or (is_ollama and any(size.read <= n < expected for n in _USUAL_SIZES)):
            return True
    return size.sent > size.read * MOST_BYTES_PER_TOKEN
