"""The dex that closes the on-phone server: its source, its fit with the jar, and the jar's own server on a JVM.

None of this runs on Android. dexdump has ART's checks of a file's structure, and the JVM verifies the translated code.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from devices.driver import automation_server
from tests.support.dex import JAR, disassemble, needs, run, skip_outside_ci

pytestmark = pytest.mark.slow

SOURCE = Path(automation_server.__file__).with_name("loopback")
DEX = SOURCE.with_suffix(".dex")
# It gives the jar's own format, 035, which every Android reads.
API = "21"
SECRET = "hunter2-planted"
ON_THE_JVM = (
    *("fi/iki/elonen/NanoHTTPD", "org/apache/commons/cli/", "com/wetest/uia2/Main", "com/wetest/uia2/Ln"),
    *("com/wetest/uia2/stub/AutomatorHttpServer", "com/wetest/uia2/stub/Log"),
)
# Stand-ins for Android, and for the parts of the jar that need it or are slow to translate.
STUBS = {
    "android.util.Log": """public class Log {
        public static int d(String tag, String text) { System.out.println("logcat " + tag + ": " + text); return 0; }
        public static int i(String tag, String text) { return d(tag, text); } }""",
    "android.content.Context": "public class Context {}",
    "androidx.test.uiautomator.UiDevice": "public class UiDevice {}",
    "androidx.test.uiautomator.UiObjectNotFoundException": "public class UiObjectNotFoundException {}",
    "uiautomator.InstrumentShellWrapper": """public class InstrumentShellWrapper {
        public static InstrumentShellWrapper getInstance() { return new InstrumentShellWrapper(); }
        public android.content.Context getContext() { return null; } }""",
    "com.genymobile.scrcpy.Workarounds": """public class Workarounds {
        public static void apply(boolean audio, boolean camera) {} }""",
    "com.fasterxml.jackson.databind.ObjectMapper": "public class ObjectMapper {}",
    "com.wetest.uia2.stub.AutomatorService": "public interface AutomatorService {}",
    "com.wetest.uia2.stub.AutomatorServiceImpl": "public class AutomatorServiceImpl {}",
    "com.googlecode.jsonrpc4j.ErrorResolver": "public interface ErrorResolver {}",
    # It answers with the request, and reports it as the jar's listener reports a new text on the clipboard.
    "com.googlecode.jsonrpc4j.JsonRpcServer": """public class JsonRpcServer {
        public JsonRpcServer(com.fasterxml.jackson.databind.ObjectMapper mapper, Object service, Class<?> kind) {}
        public void setShouldLogInvocationErrors(boolean should) {}
        public void setErrorResolver(ErrorResolver resolver) {}
        public int handleRequest(java.io.InputStream in, java.io.OutputStream out) throws Exception {
            byte[] body = in.readAllBytes();
            com.wetest.uia2.Ln.i("clipboard changes to:" + new String(body));
            out.write(body);
            return 0; } }""",
}
# It runs in a network of its own, in which 192.0.2.1 stands for the phone's Wi-Fi address.
VISIT = """
import json, socket, subprocess, sys, time, urllib.request
from pathlib import Path

def reaches(address):
    with socket.socket() as connection:
        return connection.connect_ex((address, 9008)) == 0

subprocess.run("ip link set lo up && ip address add 192.0.2.1/32 dev lo", shell=True, check=True)
java, seen = subprocess.Popen(sys.argv[2:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True), {}
while java.poll() is None and not reaches("127.0.0.1"):
    time.sleep(0.05)
if java.poll() is None:
    call = urllib.request.Request("http://127.0.0.1:9008/jsonrpc/0", sys.argv[1].encode(), {"Content-Type": "a/json"})
    seen["reply"] = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(call).read().decode()
    seen["from_wifi"] = reaches("192.0.2.1")
    seen["sockets"] = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    java.kill()
print(json.dumps(seen | {"output": java.communicate()[0]}))
"""


def assemble(folder, dex):
    run("smali", "assemble", "--jobs", "1", "--api", API, "--output", dex, folder)
    return dex


def members(text):
    return set(re.findall(r"^\.(?:method|field) (.*?)(?: = .*)?$", text, re.MULTILINE))


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return disassemble(DEX, tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    wanted = (*ON_THE_JVM, "com/wetest/", "androidx/test/uiautomator/")
    return disassemble(JAR, tmp_path_factory.mktemp("theirs"), wanted)


@pytest.fixture(scope="module")
def visit(theirs, tmp_path_factory):
    """`visit(program)` starts the server with the driver's class path and main class, and says what it saw."""
    needs("enjarify", "javac", "unshare", "ip")
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        skip_outside_ci("This user may not make a network namespace.")
    folder = tmp_path_factory.mktemp("jvm")
    (folder / "smali").mkdir()
    for number, name in enumerate(name for name in theirs if name.startswith(ON_THE_JVM)):
        (folder / f"smali/{number}.smali").write_text(theirs[name].replace("/data/local/tmp", str(folder)))
    jars = {automation_server.JAR_PATH: folder / "theirs.jar", automation_server.DEX_PATH: folder / "ours.jar"}
    for dex, jar in zip([assemble(folder / "smali", folder / "theirs.dex"), DEX], jars.values(), strict=True):
        # Debian installs enjarify for its own Python, which need not be the first on PATH.
        assert " 0 classes had errors" in run("env", "PYTHON=/usr/bin/python3", "enjarify", "--fast", "-o", jar, dex)
    for name, code in STUBS.items():
        package, _, short = name.rpartition(".")
        (folder / f"{short}.java").write_text(f"package {package}; {code}")
    run("javac", "-cp", jars[automation_server.JAR_PATH], "-d", folder / "stubs", *folder.glob("*.java"))

    def visit(program, option="-p9008"):
        classpath = ":".join(str(path) for path in [*map(jars.get, program["classpath"].split(":")), folder / "stubs"])
        java = [shutil.which("java"), "-Xverify:all", "-XX:-UsePerfData", "-cp", classpath, program["main"], option]
        return json.loads(run(*isolated, sys.executable, "-c", VISIT, SECRET, *java))

    return visit


def test_the_committed_dex_is_what_its_source_assembles_to(tmp_path):
    built = assemble(SOURCE, DEX if os.environ.get("UPDATE_DEX") else tmp_path / "built.dex")

    assert built.read_bytes() == DEX.read_bytes()
    assert DEX.read_bytes().startswith(b"dex\n035\0")


def test_arts_own_reader_accepts_the_dex():
    assert run("dexdump", "-d", DEX).count("Class descriptor") == 4


def test_a_replaced_class_has_all_that_the_jars_has(ours, theirs):
    replaced = ours.keys() & theirs.keys()

    assert replaced == {"com/wetest/uia2/stub/Log", "fi/iki/elonen/NanoHTTPD$DefaultServerSocketFactory"}
    for name in replaced:
        assert members(ours[name]) == members(theirs[name])
        for heading in (r"\.class .*", r"\.super .*", r"\.implements .*"):
            assert re.findall(heading, ours[name]) == re.findall(heading, theirs[name])


def test_all_that_the_dex_uses_of_the_jar_is_there_and_public(ours, theirs):
    used = set(re.findall(r"L((?:com|fi)/[\w/$]+);->(\S+)", "".join(ours.values())))

    assert len(used) > 3
    for name, member in used:
        text = ours.get(name) or theirs[name]
        assert text.startswith(".class public")
        assert any(each.startswith("public") and each.endswith(f" {member}") for each in members(text))


def test_every_class_that_logs_more_than_numbers_has_its_tag_silenced(theirs):
    logging = {name.rpartition("/")[2].partition("$")[0] for name, text in theirs.items() if "util/Log;->" in text}
    tags = {{"Log": "UIAutomatorStub", "Ln": "uidumper"}.get(name, name) for name in logging}
    # These log points, times and failures. UiScrollable has selectors too, but only calls that we never make use it.
    harmless = {
        "AccessibilityNodeInfoHelper",
        "GestureController",
        "InteractionController",
        "TouchController",
    }

    assert tags - harmless - {"UiScrollable"} == set(automation_server.LOG_TAGS)


def test_the_jar_alone_is_open_to_the_network_and_logs_each_request(visit):
    seen = visit(automation_server.JAR_ALONE)

    assert seen.get("from_wifi"), seen["output"]
    assert [address.is_unspecified for address in automation_server.listening_addresses(seen["sockets"])] == [True]
    assert re.search(f"logcat UIAutomatorStub: .*{SECRET}", seen["output"])
    assert f"logcat uidumper: clipboard changes to:{SECRET}" in seen["output"]


def test_with_the_dex_it_answers_on_loopback_only_and_logs_nothing(visit):
    seen = visit(automation_server.WITH_DEX)

    assert seen.get("reply") == SECRET, seen["output"]
    assert not seen["from_wifi"]
    assert list(map(str, automation_server.listening_addresses(seen["sockets"]))) == ["127.0.0.1"]
    assert seen["output"] == ""


def test_no_server_starts_if_the_jars_classes_win(visit):
    seen = visit(
        automation_server.WITH_DEX | {"classpath": f"{automation_server.JAR_PATH}:{automation_server.DEX_PATH}"}
    )

    assert "reply" not in seen
    assert "ClassCastException" in seen["output"]


@pytest.mark.parametrize(
    "program", [automation_server.WITH_DEX, automation_server.JAR_ALONE], ids=["with the dex", "alone"]
)
def test_asked_for_its_usage_the_server_ends_without_listening(visit, program):
    seen = visit(program, "-h")

    assert "reply" not in seen
    assert seen["output"].startswith("usage:")
