"""Stand in for one of Android's programs inside a real shell, by asking the simulated phone to run it.

It is copied into the phone's own root, and imports nothing of the simulator. It keeps its arguments in its command line
and lives as long as the program does, so `grep` and `kill` find a real process.
"""

import json
import os
import socket
import sys

SOCKET = "/android.sock"


def main() -> int:
    with socket.socket(socket.AF_UNIX) as phone, socket.socket(socket.AF_INET6) as server:
        phone.connect(SOCKET)
        request = json.dumps([sys.argv, dict(os.environ)]).encode()
        phone.sendall(b"%d\n%b" % (len(request), request))
        for line in phone.makefile("rb"):
            match json.loads(line):
                case ["write", descriptor, data]:
                    with open(descriptor, "wb", closefd=False) as output:
                        output.write(data.encode("latin-1"))
                case ["listen", address, port]:
                    # Java's sockets are IPv6 ones, even for an IPv4 address.
                    server.bind((address if ":" in address else f"::ffff:{address}", port))
                    server.listen()
                    phone.sendall(b"\n")
                case ["exit", status]:
                    return int(status)
    return 137


if __name__ == "__main__":
    sys.exit(main())
