"""Take secrets and accounts out of what a phone was sent and what it answered, and keep the replies' form.

Nobody can list what a stranger's phone holds, so this keeps what is known to be harmless and masks the rest.
"""

import html
import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

from core.phrases import Phrase
from core.secrets.scrubbing import MASK
from devices.driver.commands import split_batch
from devices.driver.transcript import Exchange

LONGEST_REPLY = 20_000

# Keys of a selector, of an element and of a dump's node whose values an app's code sets, and never its user.
_CODE_KEYS = {"jsonrpc", "method", "class", "className", "classNameMatches", "package", "packageName", "bounds"}
# Compose and web pages make ids of any text.
_RESOURCE_ID = re.compile(r"[\w.]+:id/\w+", re.ASCII)
_ATTRIBUTE = re.compile(r'([\w-]+)="([^"]*)"')
_TEXT_KEYS = {"text", "content-desc", "hint", "resource-id"}
_PLAIN_VALUE = re.compile(r"true|false|-?\d{1,3}")
# Commands whose output has only versions, sizes, our own files and names from Android's code.
_HARMLESS = re.compile(
    r"getprop (?!ro\.serialno)|settings get system |(wm|df|toybox|md5|grep|kill|setprop|rm|mkdir|input|am|cmd) "
    r"|pm (path|install-)|dumpsys package .* grep versionCode"
)
# A field of a dump, or a line of the battery's.
_FIELD = r"[A-Za-z]+=|(?:(?:AC|USB|Wireless) powered|status|present|level|scale|temperature): "
_STATE = re.compile(rf"(?<!\S)(?:{_FIELD})(?:{_PLAIN_VALUE.pattern})(?!\S)")
_TRACE = re.compile(r"\b(?:[a-z]\w*\.)+[A-Z][\w$]*(?:Error|Exception)\b|\bat [\w.$<>-]+\([\w .:$]*\)", re.ASCII)
_PERSONAL = re.compile(r"""\S+@\w\S*\.\w+|(?<![\w.:])\+?\d[\d -]{2,}\d\b|"[^"]*"|\b'[^']*'|(?<=\s)'[^']*'""")


class Redactor:
    """The redactor of one self-test. `ours` are the texts that it typed, and `private` those that name the phone."""

    def __init__(self, exchanges: Sequence[Exchange], ours: Collection[str], private: Collection[str]) -> None:
        self._ours, self._masked = set(ours), set(private)
        self._hidden = re.compile("(?!)")
        # A first pass learns the texts of the screens and the clipboard, which an error may quote before or after.
        for each in exchanges:
            self._exchange(each)
        texts = sorted((text for text in self._masked if len(text) > 1), key=len, reverse=True)
        self._hidden = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, texts)) or '(?!)'})(?!\w)", re.ASCII)

    def transcript(self, exchanges: Sequence[Exchange]) -> Iterator[str]:
        """Format each exchange. One that was repeated, as in a wait, is given once."""
        for (sent, reply), group in groupby(exchanges, self._exchange):
            times = [each.ms for each in group]
            yield f"> {sent}\n[{len(times)} × up to {max(times)} ms]\n{reply}".rstrip()

    def _exchange(self, exchange: Exchange) -> tuple[str, str]:
        reply = exchange.reply.decode(errors="replace")
        if isinstance(sent := exchange.sent, bytes):
            sent, reply = self._json(sent.partition(b"\r\n\r\n")[2].decode()), self._json(reply)
        else:
            reply = self._shell(sent, reply)
        return sent, reply[:LONGEST_REPLY] + (f"(broken: {self._message(exchange.error)})" if exchange.error else "")

    def phrase(self, said: Phrase) -> Phrase:
        values = {**said.values, **({"element": MASK} if "element" in said.values else {})}.items()
        return Phrase(
            said.template, {k: self.phrase(v) if isinstance(v, Phrase) else self._message(v) for k, v in values}
        )

    def _mask(self, text: str) -> str:
        if not text or text in self._ours:
            return text
        self._masked.add(html.unescape(text))
        return MASK

    def _message(self, text: str) -> str:
        """Keep an exception's own words, without anything that it may be quoting."""
        return _PERSONAL.sub(MASK, re.sub(r"[^\0-\x7f]+", MASK, self._hidden.sub(MASK, text)))

    def _json(self, text: str) -> str:
        try:
            return json.dumps(self._value("", json.loads(text)), ensure_ascii=False)
        except ValueError:
            return f"({len(text)} characters that are no JSON)" if text else ""

    def _value(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._value(name, each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._value(key, each) for each in value]
        if not isinstance(value, str) or key in _CODE_KEYS or _RESOURCE_ID.fullmatch(value):
            return value
        if key in ("message", "data"):
            # An element that was not found is named by its selector.
            return MASK if value.startswith("UiSelector[") else self._message(value)
        if value.startswith("<?xml") and "<hierarchy" in value[:200]:
            return _ATTRIBUTE.sub(self._attribute, value)
        return f"({len(value)} characters)" if len(value) > 1000 else self._mask(value)

    def _attribute(self, found: re.Match[str]) -> str:
        name, value = found.groups()
        is_plain = name in _CODE_KEYS or (name not in _TEXT_KEYS and _PLAIN_VALUE.fullmatch(value))
        is_id = name == "resource-id" and _RESOURCE_ID.fullmatch(value)
        return found[0] if is_plain or is_id or name in ("version", "encoding") else f'{name}="{self._mask(value)}"'

    def _shell(self, line: str, output: str) -> str:
        output, marker, code = output.replace("\r\n", "\n").rpartition("X4EXIT:")
        output, code = (output, code) if marker else (code, "")
        lines = line.split("; echo; echo ==; ")
        parts = map(self._output, lines, split_batch(output, len(lines)))
        return "\n==\n".join(parts) + (f"\n{marker}{code.strip()}" if marker else "")

    def _output(self, line: str, output: str) -> str:
        if _HARMLESS.match(line):
            return output
        if line.startswith(("CLASSPATH=", "read ")):
            return self._message(re.sub(r"(?m)^\[server\] INFO.*\n?", "", output))
        if line.startswith("pm list users"):
            return "\n".join(f"UserInfo{{{user}:{MASK}}}" for user in re.findall(r"UserInfo\{(\d+):", output))
        if line.startswith(("dumpsys ", "logcat ", "pm list ")):
            kept = [
                " ".join(
                    [*_TRACE.findall(each), *_STATE.findall(each), *re.findall(r"^package:com\.android\.\S+", each)]
                )
                for each in output.splitlines()
            ]
            return "\n".join([*filter(None, kept), f"({kept.count('')} other lines)"])
        return self._mask(output.strip())
