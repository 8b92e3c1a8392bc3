"""What the hooks of both runners share: the file of events, and which tests are wanted."""
import os

# Tests replace these.
from os import getpid, open as open_descriptor, urandom, write

SCRATCH = os.environ["RALPH_RESULTS"]
HOOKS = os.path.join(SCRATCH, "hooks", "python")
ROOT = os.environ["RALPH_RESULTS_ROOT"] + os.sep
NESTED = os.environ.get("RALPH_RESULTS_NESTED")
COVERAGE = bool(os.environ.get("RALPH_RESULTS_COVERAGE"))

# Set while a runner is at work, here or in a parent. Another that starts meanwhile is a test's own.
running = bool(NESTED)

_descriptors = {}


def _read_selection():
    try:
        with open(os.path.join(SCRATCH, "only", "python"), encoding="utf-8") as file:
            return set(file.read().splitlines())
    except OSError:
        return None


ONLY = _read_selection()


def wanted(file):
    return ONLY is None or file in ONLY


def is_source(file):
    return file.startswith(ROOT) and "/site-packages/" not in file


def safely(function):
    """Wraps a function so that its own failure cannot fail a test."""

    def call(*args, **options):
        try:
            return function(*args, **options)
        except Exception:
            return None

    return call


def _encode(value):
    """Writes JSON without the json module, which a project may hide with one of its own."""
    if isinstance(value, dict):
        return "{%s}" % ",".join(_encode(key) + ":" + _encode(item) for key, item in value.items())
    if isinstance(value, list):
        return "[%s]" % ",".join(map(_encode, value))
    if isinstance(value, str):
        return '"%s"' % "".join("\\u%04x" % ord(c) if c < " " or c in '"\\' else c for c in value)
    return str(value).lower()


@safely
def emit(kind, **fields):
    pid = getpid()
    if pid not in _descriptors:
        name = "%s/out/python-%d-%s.events" % (SCRATCH, pid, urandom(4).hex())
        _descriptors[pid] = open_descriptor(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    write(_descriptors[pid], (_encode(dict(fields, kind=kind, language="python")) + "\n").encode("utf-8", "replace"))


def result(status, file, name, message=""):
    emit(status, file=file, name=name, message=message[:8192])


def enter():
    """Tells the processes that this one starts that their tests are not the gate's."""
    global running
    running = True
    os.environ["RALPH_RESULTS_NESTED"] = "1"


def leave():
    global running
    running = False
    os.environ["RALPH_RESULTS_NESTED"] = ""
