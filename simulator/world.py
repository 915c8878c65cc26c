"""Serve a set of simulated phones from one thread."""

import asyncio
import random
import secrets
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Any, Self, TypeVar

from simulator.adb.server import AdbServer
from simulator.costs import ZERO, Costs
from simulator.phone import Phone
from simulator.profiles import DEFAULT_PROFILE, PROFILES
from simulator.screen.demo_app import Backend
from simulator.shell.real import RealShell

R = TypeVar("R")
MAX_CHECKINS = 1_000_000
MAX_HOOKS_AT_ONCE = 512


class World:
    """A set of phones. Each keeps at least its last `keep` events, requests and commands.

    An exception in a hook, or in the simulator itself, is raised when the world is left.
    """

    def __init__(self, costs: Costs = ZERO, keep: int = 10_000) -> None:
        self.costs, self.keep = costs, keep
        self.today: Callable[[], date] = date.today
        self.backend = Backend(lambda: self.today(), MAX_CHECKINS)
        self.checkins = self.backend.checkins
        self.phones: list[Phone] = []
        self.by_serial: dict[str, Phone] = {}
        self._subnet = random.SystemRandom().randrange(16, 255)
        self._servers: dict[int, AdbServer] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._errors: list[BaseException] = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="simulator", daemon=True)
        self._hook_threads = ThreadPoolExecutor(MAX_HOOKS_AT_ONCE, "simulator-hook")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.run(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._hook_threads.shutdown(wait=False, cancel_futures=True)
        if self._errors:
            raise self._errors[0]

    def add_phone(
        self,
        serial: str,
        accounts: Sequence[str] = ("10001",),
        fingerprint: str | None = None,
        model: str = "Simulated phone",
        signed_out: Sequence[str] = (),
        plugged: bool = True,
        profile: str = DEFAULT_PROFILE,
        real_shell: bool = False,
    ) -> Phone:
        """Add a phone. If it is not `plugged`, the simulated adb server lists it only after connecting to it.

        With `real_shell`, mksh and toybox run its shell lines. Where they can't, this raises `real.Unavailable`.
        """
        if not (kind := PROFILES.get(profile)):
            raise ValueError(f"There is no profile {profile!r}. There are: {', '.join(PROFILES)}.")
        if fingerprint is None:
            fingerprint = kind.shared_serial or f"SIM{secrets.token_hex(5).upper()}"

        def add() -> Phone:
            if serial in self.by_serial:
                raise ValueError(f"There is already a phone with the serial {serial!r}.")
            third, fourth = divmod(len(self.phones), 250)
            phone = Phone(
                self,
                serial,
                accounts=accounts,
                signed_out=signed_out,
                fingerprint=fingerprint,
                model=model,
                # A loopback address, so that nothing which believes the phone can reach a real network.
                ip=f"127.{self._subnet}.{third}.{fourth + 1}",
                plugged=plugged,
                profile=kind,
            )
            phone.real_shell = RealShell(phone) if real_shell else None
            self.by_serial[serial] = phone
            self.phones.append(phone)
            self.devices_changed()
            return phone

        phone = self.call(add)
        if kind.listed_by_port:
            phone.listen()
        return phone

    def serve_adb_server(self, port: int = 0) -> int:
        server = AdbServer(self)
        port = self.run(server.listen(port))
        self._servers = self._servers | {port: server}
        return port

    def stop_adb_server(self, port: int) -> None:
        """Stop the simulated adb server.

        As with `adb kill-server`, every stream ends and network phones are forgotten.
        """
        self.call(lambda: self._servers.pop(port).close())

    def devices_changed(self) -> None:
        for server in self._servers.values():
            server.devices_changed()

    def run(self, coroutine: Coroutine[Any, Any, R]) -> R:
        if not self._thread.is_alive():
            coroutine.close()
            raise RuntimeError("A world works only inside its `with` block.")
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def call(self, function: Callable[[], R]) -> R:
        """Call a function on the world's thread, which owns all state."""

        async def call() -> R:
            return function()

        return function() if threading.current_thread() is self._thread else self.run(call())

    def spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    async def in_thread(self, function: Callable[[], R]) -> R | None:
        def guarded() -> R | None:
            try:
                return function()
            except BaseException as error:  # pytest's failures are not Exceptions.
                self._errors.append(error)
                return None

        return await self._loop.run_in_executor(self._hook_threads, guarded)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._errors.append(error)

    async def _shut_down(self) -> None:
        servers, self._servers = self._servers, {}
        for server in servers.values():
            server.close()
        for phone in self.phones:
            phone.adbd.unlisten()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)
        for phone in self.phones:
            if phone.real_shell:
                phone.real_shell.close()
        # Transports let go of their sockets one turn of the loop after they are closed.
        await asyncio.sleep(0)
