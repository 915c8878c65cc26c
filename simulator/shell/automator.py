"""Simulate the programs that start the automation server, and those that read and write its log.

`Phone.server_flaw` makes a phone defeat the dex that closes the server. With `rejects_dex` the dex does not load, and
with `listens_everywhere` it has no effect on the socket. `hides_sockets` denies /proc/net, and `keeps_logging` setprop.
"""

from simulator.automator.server import Server
from simulator.costs import spend
from simulator.shell.process import Failed, Process, program

JAR_MAIN, DEX_MAIN = "com.wetest.uia2.Main", "com.wetest.uia2.MainOnLoopback"
# Before Android 8.
LONGEST_OLD_PROPERTY = 31


@program("app_process")
async def app_process(process: Process) -> None:
    phone, main = process.phone, "".join(process.args[1:2])
    files = [phone.files.get(path) for path in process.environment.get("CLASSPATH", "").split(":")]
    # The first class of a name wins, so the dex counts only ahead of the jar.
    kinds = [file.content.data[:2] for file in files if file]
    has_dex = kinds == [b"de", b"PK"] and phone.server_flaw != "rejects_dex"
    if b"PK" not in kinds or main not in ([JAR_MAIN, DEX_MAIN] if has_dex else [JAR_MAIN]):
        phone.logcat.add(f"appproc: ERROR: could not find class '{main}'")
        raise Failed("Aborted", 134)
    if "-h" in process.args:
        process.print("usage: uiautomator2-server")
        return
    if not has_dex:
        process.print("[server] INFO: [UiAutomator2Server] Starting Server")
    if phone.server:
        raise Failed(
            "java.lang.IllegalStateException: UiAutomationService "
            "android.accessibilityservice.IAccessibilityServiceClient$Stub$Proxy@5deffd5already registered!",
            137,
        )
    port, line = int(process.option("-p") or 9008), " ".join(["app_process", *process.args])
    server = phone.server = Server(phone, port, line, has_dex=has_dex)
    try:
        await spend(phone.costs.server_start)
        server.listening = not server.ended.is_set()
        if server.listening and not has_dex:
            process.print(f"[server] INFO: http server listening on *:{port}")
        await server.ended.wait()
    finally:
        server.kill()
    raise Failed("Killed", 137)


@program("setprop")
async def setprop(process: Process) -> None:
    phone, (name, value) = process.phone, process.args
    is_too_long = phone.sdk < 26 and len(name) > LONGEST_OLD_PROPERTY
    if is_too_long or phone.server_flaw == "keeps_logging" or not name.startswith(("log.tag.", "debug.")):
        raise Failed(f"Failed to set property '{name}' to '{value}'.")
    phone.properties[name] = value


@program("logcat")
async def logcat(process: Process) -> None:
    """Print the log and end, as with -d. `TAG:LEVEL` arguments choose tags."""
    tags = tuple(f"{arg.partition(':')[0]}:" for arg in process.args if ":" in arg)
    process.print(*(line for line in process.phone.logcat if not tags or line.startswith(tags)))
