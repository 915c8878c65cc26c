"""Split a command line into words and operators, with POSIX quoting."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

OPERATOR = re.compile(r"&&|\|\||[;&|\n]|[12]?>&[12]|[12]?>>?|<|[()]")
BLANKS = re.compile(r"[ \t]*(#[^\n]*)?")
EXPANSION = re.compile(
    r"\$\{(?P<braced>\w+)\}|\$(?P<name>[?$]|\w+)|`(?P<ticked>[^`]*)`|\$\((?P<command>(?:[^()]|\([^()]*\))*)\)", re.ASCII
)


class ShellSyntaxError(Exception):
    pass


class Part(NamedTuple):
    kind: Literal["text", "variable", "command"]
    value: str
    quoted: bool = False


Word = list[Part]


@dataclass
class Command:
    words: list[Word] = field(default_factory=list)
    redirections: list[tuple[str, Word]] = field(default_factory=list)
    followed_by: str = ";"


def parse(line: str) -> list[Command]:
    commands, position = [Command()], 0
    while (position := _skip_blanks(line, position)) < len(line):
        command = commands[-1]
        if not (found := OPERATOR.match(line, position)):
            word, position = _word(line, position)
            command.words.append(word)
            continue
        operator, position = found[0], found.end()
        if ">&" in operator:
            command.redirections.append((operator, []))
        elif operator[-1] in "<>":
            word, position = _word(line, _skip_blanks(line, position))
            if not word:
                raise ShellSyntaxError(f"'{operator}' unexpected")
            command.redirections.append((operator, word))
        elif operator in "()" or not (command.words or command.redirections or operator == "\n"):
            raise ShellSyntaxError(f"'{operator}' unexpected")
        elif command.words or command.redirections:
            command.followed_by = operator
            commands.append(Command())
    if not commands[-1].words and not commands[-1].redirections:
        commands.pop()
    if commands and commands[-1].followed_by in ("&&", "||", "|"):
        raise ShellSyntaxError("unexpected EOF")
    return commands


def _skip_blanks(line: str, position: int) -> int:
    found = BLANKS.match(line, position)
    return found.end() if found else position


def _word(line: str, position: int) -> tuple[Word, int]:
    word: Word = []
    quoted = False
    while position < len(line) and (quoted or line[position] not in " \t\n;&|<>()"):
        character, following = line[position], line[position + 1 : position + 2]
        if character == '"':
            quoted, position = not quoted, position + 1
            word.append(Part("text", "", True))
        elif character == "'" and not quoted:
            if (end := line.find("'", position + 1)) < 0:
                raise ShellSyntaxError("no closing quote")
            word.append(Part("text", line[position + 1 : end], True))
            position = end + 1
        elif character == "\\" and following and (not quoted or following in '$`"\\\n'):
            word.append(Part("text", following.strip("\n"), True))
            position += 2
        elif found := EXPANSION.match(line, position):
            name = found["braced"] or found["name"]
            inner = found["ticked"] or found["command"] or ""
            word.append(Part("variable", name, quoted) if name else Part("command", inner, quoted))
            position = found.end()
        elif character == "`":
            raise ShellSyntaxError("no closing quote")
        else:
            word.append(Part("text", character, quoted))
            position += 1
    if quoted:
        raise ShellSyntaxError("no closing quote")
    return word, position
