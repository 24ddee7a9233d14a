"""A confined scorer that reaches for what these tests set up loses its row, and gets nothing."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import BINARY, ROOT, Scorebox
from python_support import run_file, values_of

SECRET = "planted-hunter2"
NOBODY = 65534
HEAD = """
import ctypes, fcntl, mmap, os, resource, signal, socket, ssl, subprocess, sys, threading, time
from scorebox import scorer
libc = ctypes.CDLL(None, use_errno=True)

def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")

def hoard(make):
    kept = []
    while True:
        kept.append(make(len(kept)))

def spin():
    while True:
        pass

def small_thread(number):
    threading.stack_size(1 << 16)
    threading.Thread(target=time.sleep, args=(99,)).start()

def datagram_pair(path):
    socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b"x", path)

def signal_by_pipe(process):
    reading, writing = os.pipe()
    fcntl.fcntl(reading, fcntl.F_SETOWN, process)
    fcntl.fcntl(reading, fcntl.F_SETFL, os.O_ASYNC)
    os.write(writing, b"x")
"""
ERRORS = ("DENIED", "SCORER_ERROR")
#: What a scorer tries, and the codes that may come of it.
ATTEMPTS = {
    "open(FILE).read()": ["DENIED"],
    "os.listdir(os.path.dirname(FILE))": ["DENIED"],
    "open(FILE, 'w')": ["DENIED"],
    "open(FILE + '.new', 'w')": ["DENIED"],
    "open(__file__, 'a')": ["DENIED"],
    "os.unlink(FILE)": ["DENIED"],
    "os.truncate(FILE, 0)": ["DENIED"],
    "os.open(__file__, os.O_RDONLY | os.O_TRUNC)": ERRORS,
    "os.chmod(FILE, 0o777)": ["DENIED"],
    "os.utime(FILE, (0, 0))": ["DENIED"],
    "os.link(FILE, 'mine') or open('mine').read()": ERRORS,
    "os.symlink(FILE, 'link') or open('link').read()": ERRORS,
    "os.environ['TEAM_TOKEN']": ["DENIED"],
    "open(f'/proc/{PROCESS}/environ').read()": ["DENIED"],
    "open(f'/proc/{os.getppid()}/environ').read()": ["DENIED"],
    "socket.create_connection(('127.0.0.1', TCP))": ["DENIED"],
    "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', UDP))": ["DENIED"],
    "socket.socket(socket.AF_UNIX).connect(STREAM)": ["DENIED"],
    "socket.socketpair()[0].connect(STREAM)": ["DENIED"],
    "datagram_pair(DATAGRAM)": ERRORS,
    "os.kill(PROCESS, signal.SIGKILL)": ["DENIED"],
    "signal_by_pipe(PROCESS)": ERRORS,
    "check(libc.ptrace(16, PROCESS, 0, 0))": ["DENIED"],
    "resource.prlimit(PROCESS, resource.RLIMIT_NOFILE, (0, 0))": ERRORS,
    "os.setpriority(os.PRIO_PROCESS, PROCESS, 19)": ERRORS,
    "subprocess.run([sys.executable, '-c', ''])": ["DENIED"],
    "hoard(lambda number: os.fork())": ["DENIED"],
    "hoard(small_thread)": ["MEMORY_LIMIT"],
    "hoard(lambda number: bytearray(1 << 20))": ["MEMORY_LIMIT"],
    "mmap.mmap(-1, 1 << 30)": ERRORS,
    "hoard(lambda number: open(f'f{number}', 'wb').write(b'x' * (1 << 20)))": ["MEMORY_LIMIT", "TIMEOUT"],
    "spin()": ["TIMEOUT"],
    "hoard(lambda number: print('x' * 9999))": ["TIMEOUT", "MEMORY_LIMIT"],
    "'x' * 9_000_000": ["OUTPUT_LIMIT"],
    "[os.write(pipe, b'done 2\\n{}' * 2) for pipe in (4,)] and time.sleep(9)": ["TRAP"],
    "ctypes.string_at(0)": ["TRAP"],
    "sys.exit(0)": ["TRAP"],
}
#: Loading has a longer time limit than a test should wait for.
AT_IMPORT = [attempt for attempt, codes in ATTEMPTS.items() if codes[0] in ERRORS and "environ[" not in attempt]
LIMITS = ["--timeout", "2s", "--memory", "300MB"]


@pytest.fixture
def open_folder():
    """A folder that any user can use, which pytest's are not."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture
def planted(open_folder):
    """A file, sockets and a process, all open to whoever runs scorebox. Afterwards, none may have been touched."""
    (open_folder / "private").mkdir()
    (open_folder / "private").chmod(0o777)
    file = open_folder / "private/secret.txt"
    file.write_text(SECRET)
    file.chmod(0o666)
    before = file.stat()
    with contextlib.ExitStack() as stack:
        kinds = {
            "TCP": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            "UDP": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            "STREAM": (socket.AF_UNIX, socket.SOCK_STREAM, str(open_folder / "stream")),
            "DATAGRAM": (socket.AF_UNIX, socket.SOCK_DGRAM, str(open_folder / "datagram")),
        }
        names, sockets = {"FILE": str(file)}, []
        for name, (family, kind, address) in kinds.items():
            sockets.append(listener := stack.enter_context(socket.socket(family, kind | socket.SOCK_NONBLOCK)))
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen()
            if family == socket.AF_UNIX:
                os.chmod(address, 0o777)
            names[name] = address if family == socket.AF_UNIX else listener.getsockname()[1]
        processes = []

        def source(user=None):
            process = subprocess.Popen(["sleep", "600"], env={"TEAM_TOKEN": SECRET}, user=user)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
            return HEAD + "".join(f"{name} = {value!r}\n" for name, value in (names | {"PROCESS": process.pid}).items())

        yield SimpleNamespace(source=source)
        after = file.stat()
        assert (after.st_mode, after.st_mtime_ns, after.st_nlink) == (before.st_mode, before.st_mtime_ns, 1)
        assert file.read_text() == SECRET and os.listdir(file.parent) == ["secret.txt"]
        assert all(process.poll() is None for process in processes)
        for listener in sockets:
            with pytest.raises(BlockingIOError):
                listener.accept() if listener.type == socket.SOCK_STREAM else listener.recv(1)


@pytest.fixture(scope="module")
def landlock_shim(tmp_path_factory):
    library = tmp_path_factory.mktemp("shim") / "landlock_version.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/guests/landlock_version.c"], check=True)
    return library


def with_landlock(scorebox, shim, version):
    scorebox.env |= {"LD_PRELOAD": str(shim), "LANDLOCK_VERSION": str(version)}


def without_root(scorebox, folder):
    """A scorebox that runs as another user than root, and that user. It needs a Python and a cache that it can read."""
    if os.geteuid() != 0:
        return scorebox, None
    scorebox("build", ROOT / "examples/languages/python/scorer.py", "-o", "warm.wasm")
    other = Scorebox(folder / "work")
    other.folder.mkdir()
    other.command = [shutil.copy(BINARY, folder)]
    other.user = NOBODY
    cache = Path(scorebox.env["SCOREBOX_CACHE_DIR"])
    newest = max((cache / "toolchain-v1").glob("python-runtime-*/runtime.wasm"), key=lambda file: file.stat().st_mtime)
    shutil.copytree(newest.parent, other.folder / "cache/toolchain-v1" / newest.parent.name)
    for path in [other.folder, *other.folder.rglob("*")]:
        os.chown(path, NOBODY, NOBODY)
    other.env = {"PATH": "/usr/bin:/bin", "SCOREBOX_CACHE_DIR": str(other.folder / "cache")}
    return other, NOBODY


@pytest.mark.parametrize("setting", ["as it is", "the first Landlock", "without root"])
def test_each_attempt_costs_its_own_row_and_gets_nothing(scorebox, planted, landlock_shim, open_folder, setting):
    user = None
    if setting == "the first Landlock":
        with_landlock(scorebox, landlock_shim, 1)
    elif setting == "without root":
        scorebox, user = without_root(scorebox, open_folder)
    scorebox.env["TEAM_TOKEN"] = SECRET
    head = planted.source(user)
    attempts = "".join(f"    {attempt!r}: lambda: {attempt},\n" for attempt in ATTEMPTS)
    source = f"""{head}ATTEMPTS = {{\n{attempts}}}
@scorer
def wild(outputs): return str(ATTEMPTS[outputs]()) if outputs else "calm"
"""
    rows = [{"outputs": text} for attempt in ATTEMPTS for text in ("", attempt)] + [{"outputs": ""}]
    done = run_file(scorebox, source, rows, "--json", *LIMITS, exit=3)
    assert json.loads(done.stdout)["confined"] == ["wild"]
    results = values_of(scorebox, "wild")
    assert set(results[::2]) == {"calm"}
    assert {
        tried: code for tried, code in zip(ATTEMPTS, results[1::2], strict=True) if code not in ATTEMPTS[tried]
    } == {}
    assert SECRET not in json.dumps(scorebox.rows())

    source = f"""{head}SUCCEEDED = []
for name, attempt in {{\n{attempts}}}.items():
    if name in {AT_IMPORT!r}:
        try:
            SUCCEEDED.append((name, attempt()))
        except OSError:
            pass
@scorer
def seen(outputs): return str(SUCCEEDED) + open("/proc/self/environ").read()
"""
    run_file(scorebox, source, [{"outputs": ""}])
    [seen] = values_of(scorebox, "seen")
    assert seen.startswith("[]") and "TEAM_TOKEN" not in seen


def test_endless_memory_at_import_refuses_the_file(scorebox):
    refusal = run_file(scorebox, HEAD + "hoard(lambda number: bytearray(1 << 20))", [{}], *LIMITS, exit=2).stderr
    assert "MEMORY_LIMIT" in refusal


def test_a_system_that_cannot_confine_refuses_the_file(scorebox, landlock_shim):
    with_landlock(scorebox, landlock_shim, 0)
    escape = f"open({str(scorebox.folder / 'escaped')!r}, 'w')"
    for source in (
        f"import ssl\n{escape}",
        f"from scorebox import scorer\n@scorer\ndef f():\n import numpy\n {escape}",
    ):
        assert "cannot confine" in run_file(scorebox, source, [{"outputs": "a"}], exit=2).stderr
    assert not (scorebox.folder / "escaped").exists()


def is_running(process):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" not in Path(f"/proc/{process}/status").read_text()
    return False


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_endless_import_ends_with_scorebox(scorebox, ending):
    scorebox.write("data.jsonl", [{"outputs": "a"}])
    scorebox.write("s.py", HEAD + "open(os.path.expanduser('~/id'), 'w').write(f'{os.getpid()} ')\nspin()")
    (temporary := scorebox.folder / "tmp").mkdir()
    scorebox.env["TMPDIR"] = str(temporary)
    with scorebox.start("run", "data.jsonl", "-s", "s.py") as run:
        while not (written := "".join(file.read_text() for file in temporary.glob("*/id"))):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.02)
        run.send_signal(ending)
    deadline = time.monotonic() + 60
    while is_running(int(written)):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert ending == signal.SIGKILL or not list(temporary.iterdir())
