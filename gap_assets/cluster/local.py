"""Private Redis and PostgreSQL servers for a cluster on one machine: loopback only, behind a password."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from gap_assets.home import Home
from gap_assets.instance import BROKER_VARIABLE, POSTGRES_VARIABLE
from gap_assets.serving import LOOPBACK, Services, free_port, is_listening
from gap_core.errors import DesignGapError, InputError


def find_program(name: str) -> str | None:
    """Look for a program on PATH, and then where Debian keeps PostgreSQL's programs."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[4]))
    return shutil.which(name) or (str(debian[-1]) if debian else None)


def start_databases(services: Services, home: Home) -> Path:
    """Start both, put their addresses in the environment, and return a shell file that sets the same."""
    from gap_assets.launch import open_instance

    for program in ("redis-server", "initdb"):
        if not find_program(program):
            raise InputError(f"'{program}' was not found. Install Redis and PostgreSQL.")
    folder = home.root / "cluster"
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "password").exists():
        _write_private(folder / "password", secrets.token_hex(24))
    password = (folder / "password").read_text(encoding="utf-8")
    addresses = {
        BROKER_VARIABLE: _start_redis(services, folder, password),
        POSTGRES_VARIABLE: _start_postgres(services, folder, password),
    }
    os.environ.update(addresses)
    _write_private(folder / "env.sh", "".join(f"export {name}={url}\n" for name, url in addresses.items()))
    services.callback((folder / "env.sh").unlink)
    with open_instance(home):  # Creates the tables, before several processes could race to.
        return folder / "env.sh"


def _start_redis(services: Services, folder: Path, password: str) -> str:
    port, settings = free_port(), folder / "redis.conf"
    _write_private(
        settings, f'bind {LOOPBACK}\nport {port}\nrequirepass {password}\nsave ""\nloglevel warning\n'
    )
    services.start("Redis", [find_program("redis-server"), settings], cwd=folder)
    services.wait_until(lambda: is_listening(port), "Redis")
    return f"redis://:{password}@{LOOPBACK}:{port}/0"


def _start_postgres(services: Services, folder: Path, password: str) -> str:
    programs = Path(find_program("initdb") or "").resolve().parent
    account = _unprivileged_account()
    parent = _postgres_folder(services, folder, account)
    data, port = parent / "data", free_port()
    if not data.exists():
        draft, password_file = parent / "data.new", parent / "password"
        shutil.rmtree(draft, ignore_errors=True)
        _write_private(password_file, password)
        if account:
            shutil.chown(password_file, account["user"])
        options = [
            "--username=designgap",
            "--auth=scram-sha-256",
            f"--pwfile={password_file}",
            "--encoding=UTF8",
        ]
        made = subprocess.run(
            [programs / "initdb", *options, "--no-locale", draft],
            capture_output=True,
            text=True,
            cwd="/",
            **account,
        )
        if made.returncode:
            raise DesignGapError(f"PostgreSQL could not be set up in {parent}: {made.stderr}")
        draft.rename(data)
    server = [
        programs / "postgres",
        "-D",
        data,
        "-h",
        LOOPBACK,
        "-p",
        port,
        "-k",
        "",
        "-c",
        "log_min_messages=fatal",
    ]
    services.start("PostgreSQL", server, signal.SIGINT, cwd="/", **account)
    is_ready = [str(programs / "pg_isready"), "--quiet", "-h", LOOPBACK, "-p", str(port)]
    services.wait_until(lambda: subprocess.run(is_ready).returncode == 0, "PostgreSQL")
    return f"postgresql+psycopg2://designgap:{password}@{LOOPBACK}:{port}/postgres"


def _unprivileged_account() -> dict[str, Any]:
    """Return options for `subprocess` that run a program as `nobody` if we are root, whom PostgreSQL refuses."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _postgres_folder(services: Services, folder: Path, account: dict[str, Any]) -> Path:
    parent = folder / "postgres"
    if account and subprocess.run(["test", "-x", folder], **account).returncode:
        print(
            f"PostgreSQL cannot run as root, and nobody else may enter {folder}. "
            "This cluster's history will last only until it stops.",
            file=sys.stderr,
        )
        parent = Path(services.enter_context(tempfile.TemporaryDirectory(prefix="designgap-")))
    parent.mkdir(mode=0o700, exist_ok=True)
    if account:
        shutil.chown(parent, account["user"], account["group"])
    return parent


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text, encoding="utf-8")
