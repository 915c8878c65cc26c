"""The driver's calls and the simulator's methods, against the dex of the installed u2.jar."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

from devices import driver
from devices.driver import lookups, rpc
from devices.health import selftest
from devices.screen.selectors import STATE_KEYS, Selector
from simulator import World
from simulator.automator.methods import OVERLOADS
from tests.support.dex import JAR, disassemble

STUB = "com/wetest/uia2/stub/"
TYPE = r"\[*(?:L[^;]+;|\w)"
STRING = "Ljava/lang/String;"
# For each of the simulator's letters, the Java types that it may stand for.
LETTERS = {
    "i": {"I", "J", "F"},
    "f": {"F"},
    "b": {"Z"},
    "t": {STRING},
    "l": {"[I"},
    "s": {f"L{STUB}Selector;"},
    "p": {f"L{STUB}Point;"},
}


@pytest.fixture(scope="module")
def methods(tmp_path_factory):
    """`methods[class][name]` lists the parameter types of each public overload."""
    wanted = tuple(f"{STUB}{name};" for name in ("AutomatorService", "Selector", "Point"))
    found = defaultdict(lambda: defaultdict(list))
    for class_name, text in disassemble(JAR, tmp_path_factory.mktemp("jar"), wanted).items():
        for name, types in re.findall(r"^\.method public .*?(\w+)\((.*)\)", text, re.MULTILINE):
            found[class_name.removeprefix(STUB)][name].append(re.findall(TYPE, types))
    return found


@pytest.fixture(scope="module")
def sent():
    """The calls of a self-test that is not the phone's first."""
    with World() as world:
        sim = world.add_phone("sim-1")
        port = world.serve_adb_server()
        for _ in range(3):
            earlier = len(sim.requests)
            with driver.Phone(sim.serial, port) as phone:
                selftest.run(phone)
        return [request for request in sim.requests[earlier:] if request.kind == "rpc"]


def fits(value, java, methods):
    """Whether Jackson makes this Java type of a JSON value, without rounding or parsing it."""
    if java.startswith("["):
        return isinstance(value, list) and all(fits(each, java[1:], methods) for each in value)
    if java.startswith(f"L{STUB}"):
        setters = methods[java[len(STUB) + 1 : -1]]
        return isinstance(value, dict) and all(
            any(fits(each, kind, methods) for (kind,) in setters[f"set{key[0].upper()}{key[1:]}"])
            for key, each in value.items()
        )
    return type(value) in {"I": [int], "J": [int], "F": [int, float], "Z": [bool], STRING: [str, type(None)]}[java]


def overloads_for(name, params, methods):
    alike = (types for types in methods["AutomatorService"][name] if len(types) == len(params))
    return [types for types in alike if all(fits(*pair, methods) for pair in zip(params, types, strict=True))]


def test_the_self_test_makes_every_call_that_the_driver_may_make(sent):
    assert {(request.method, len(request.params)) for request in sent} == rpc.CALLS


def test_each_call_fits_exactly_one_method_of_the_jar(sent, methods):
    assert sent
    for request in sent:
        assert len(overloads_for(request.method, request.params, methods)) == 1, request


@pytest.mark.parametrize(
    ("name", "params"),
    [("clik", [1, 2]), ("click", [1.5, 2, 3]), ("isScreenOn", [True]), ("objInfo", [{"txet": "a"}]), ("count", ["a"])],
)
def test_a_wrong_call_fits_none(methods, name, params):
    assert not overloads_for(name, params, methods)


@pytest.mark.parametrize("key", [*sorted(lookups._NATIVE_KEYS)])
def test_each_selector_key_becomes_a_field_of_the_jars_selector(methods, key):
    asked = lookups.native_query(Selector(**{"id": "a", key: True if key in STATE_KEYS else "a"}))

    assert fits(asked, f"L{STUB}Selector;", methods)


@pytest.mark.parametrize("call", [("executeShellCommand", ("id", 1)), ("click", (1, 2))])
def test_the_driver_sends_no_call_that_is_not_listed(call):
    with pytest.raises(ValueError, match="CALLS"):
        rpc.encode(call)


def test_no_call_in_the_drivers_source_is_missing_from_the_list():
    named = set()
    for path in Path(driver.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Tuple([ast.Constant(str(name)), ast.Tuple()]) if path.name != "selftest_checks.py":
                    named.add(name)
                case ast.Call(
                    ast.Attribute(attr="send_once" | "send" | "read" | "_gesture"), [ast.Constant(str(name)), *_]
                ):
                    named.add(name)

    assert named == {name for name, _ in rpc.CALLS}


def test_the_jar_makes_a_batchs_calls_one_after_another_whatever_became_of_the_last(tmp_path):
    (server,) = disassemble(JAR, tmp_path, ("com/googlecode/jsonrpc4j/JsonRpcBasicServer;",)).values()
    method = re.search(r"^\.method private handleArray\(.*?^\.end method", server, re.MULTILINE | re.DOTALL)[0]
    loop = re.search(r"^ +(:goto_\w+)$(.*)goto \1$", method, re.MULTILINE | re.DOTALL)[2]

    assert "->handleJsonNodeRequest(" in loop
    # The only jump out of the loop is at the end of the array.
    assert [test for test, to in re.findall(r"(if-\w+|goto) .*(:\w+)", loop) if loop.count(to) == 1] == ["if-ge"]
    assert not re.search(r"^ +(return|throw)|java/util/concurrent", loop, re.MULTILINE)


def test_each_method_of_the_simulator_is_in_the_jar(methods):
    for name, signatures in OVERLOADS.items():
        for letters in signatures:
            alike = [types for types in methods["AutomatorService"][name] if len(types) == len(letters)]
            fitting = [all(kind in LETTERS[each] for each, kind in zip(letters, types, strict=True)) for types in alike]
            assert any(fitting), (name, letters)
