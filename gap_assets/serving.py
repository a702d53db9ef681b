"""Child processes that serve a home, on loopback only, and that end when their parent does."""

import ctypes
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from gap_assets.home import Home
from gap_assets.instance import environment
from gap_core.errors import DesignGapError, InputError

LOOPBACK = "127.0.0.1"
START_SECONDS = 180
STOP_SECONDS = 70
_SET_PARENT_DEATH_SIGNAL = 1


class Services(ExitStack):
    """Starts named processes, and on exit stops them, the last first."""

    def __init__(self) -> None:
        super().__init__()
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
                continue  # Under nohup.
            self.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))

    def start(
        self, name: str, command: Sequence[Any], stop_with: int = signal.SIGTERM, **options: Any
    ) -> None:
        # In a session of its own, Ctrl-C reaches it only through us, and so in the right order.
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=sys.stderr,
            start_new_session=True,
            preexec_fn=_on_parents_death(stop_with),
            **options,
        )
        self._running[name] = process
        self.callback(_stop, process, stop_with)

    def wait_until(self, ready: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            self._require_all_running()
            if time.monotonic() > deadline:
                raise DesignGapError(f"{what} did not start within {START_SECONDS} seconds.")
            time.sleep(0.2)

    def watch(self) -> None:
        """Wait for an interrupt, or for one of the processes to end."""
        while True:
            self._require_all_running()
            time.sleep(0.5)

    def _require_all_running(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                raise DesignGapError(
                    f"{name} ended with status {process.returncode}. Its messages are above."
                )


def _on_parents_death(send: int) -> Callable[[], Any] | None:
    """Have Linux stop a child even when we are killed outright."""
    return (
        partial(ctypes.CDLL(None).prctl, _SET_PARENT_DEATH_SIGNAL, int(send))
        if sys.platform == "linux"
        else None
    )


def _stop(process: subprocess.Popen[bytes], stop_with: int) -> None:
    process.send_signal(stop_with)
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def sole_server(home: Home, port: int) -> Iterator[None]:
    """Two daemons on one home would each launch every run."""
    with ExitStack() as stack:
        try:
            stack.enter_context(home.lock("daemon", wait=False))
        except BlockingIOError:
            raise InputError(
                f"{home.root} is being served already. Stop that server, or use its UI."
            ) from None
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError as error:
            raise InputError(
                f"Cannot serve on port {port}: {error.strerror}. Choose another with --port."
            ) from None
        yield


def start_ui(services: Services, home: Home, port: int, device: str) -> str:
    """Start Dagster's webserver and daemon, and return the address once it answers."""
    from gap_assets.automation import offered_partitions
    from gap_assets.launch import Launcher, open_instance
    from gap_assets.runs import bury_killed_runs

    with open_instance(home) as instance:
        bury_killed_runs(home, instance)
        Launcher(home, instance).offer(offered_partitions(home))
    variables = environment(home, device)
    dagster = [sys.executable, "-W", "ignore:Function `dev_command`", "-m", "dagster"]
    options = ["-m", "gap_assets.definitions", "--host", LOOPBACK, "--port", port, "--log-level", "warning"]
    services.start("Dagster", [*dagster, "dev", *options], env=variables, cwd=variables["DAGSTER_HOME"])
    services.wait_until(lambda: is_listening(port), "Dagster")
    return f"http://{LOOPBACK}:{port}"
