"""Line coverage for each test file. It gives way to any other tracer, such as coverage.py's."""
import atexit
import os
import sys

import ralph_events as events

# One of the identifiers of sys.monitoring that are set aside for no tool.
TOOL = 4

_started = _kept = False
_monitoring = getattr(sys, "monitoring", None)
# The lines that ran, by test file and then by the name of the code's file. Outside any test, the test file is "".
_seen = {"": {}}
_current = _seen[""]
# Whether each name of a file is the repository's.
_ours = {}
# The files that were imported before the start.
_early = set()


def start():
    global _started
    if _started or not events.COVERAGE:
        return
    _started = True
    _early.update(os.path.realpath(vars(m)["__file__"]) for m in list(sys.modules.values()) if _has_file(m))
    if _monitoring:
        _monitoring.use_tool_id(TOOL, "ralph")
        _monitoring.register_callback(TOOL, _monitoring.events.LINE, _on_monitored_line)
        _monitoring.set_events(TOOL, _monitoring.events.LINE)
    elif sys.gettrace() is None:
        import threading

        threading.settrace(_on_call)
        sys.settrace(_on_call)


def _has_file(module):
    return type(module) is type(sys) and module.__name__ != "__main__" and isinstance(vars(module).get("__file__"), str)


def keep():
    """Has the lines reported at exit. Those of a process that runs no tests are not."""
    global _kept
    if _kept or not events.COVERAGE:
        return
    _kept = True
    events.emit("tracing")
    atexit.register(events.safely(_report))
    # A forked process usually ends without its exit handlers.
    os.register_at_fork(after_in_child=doubt)


def doubt():
    if events.COVERAGE:
        events.emit("untraced")


def switch(test_file):
    """Counts the lines that run from now on for a test file."""
    global _current
    if not _started:
        return
    if not _monitoring and sys.gettrace() is not _on_call:
        doubt()
        # Python drops a tracer that meets the recursion limit.
        if sys.gettrace() is None:
            sys.settrace(_on_call)
    lines = _seen.setdefault(test_file, {})
    if lines is not _current:
        _current = lines
        if _monitoring:
            _monitoring.restart_events()


def _is_ours(name):
    ours = _ours.get(name)
    if ours is None:
        # No call here may reach a function that a test has replaced.
        ours = _ours[name] = name.endswith(".py") and (not name.startswith("/") or events.is_source(name) or _is_linked(name))
    return ours


def _is_linked(name, given=os.environ.get("PWD", "") + "/"):
    return name.startswith(given) and "/site-packages/" not in name


def _on_monitored_line(code, line):
    if _is_ours(code.co_filename):
        _current.setdefault(code.co_filename, set()).add(line)
    return _monitoring.DISABLE


def _on_call(frame, event, argument):
    name = frame.f_code.co_filename
    if not (_ours.get(name) or name not in _ours and _is_ours(name)):
        return None
    add = _current.setdefault(name, set()).add

    def on_line(frame, event, argument):
        if event == "line":
            add(frame.f_lineno)
        return on_line

    return on_line


def _report():
    switch("")
    if _monitoring:
        _monitoring.set_events(TOOL, 0)
    elif sys.gettrace() is _on_call:
        sys.settrace(None)
    ran, users = {}, {}
    for test_file, files in list(_seen.items()):
        for name, lines in list(files.items()):
            file = os.path.realpath(name)
            if events.is_source(file) and os.path.isfile(file):
                ran.setdefault(file, set()).update(lines)
                users.setdefault(file, set()).update([test_file] if test_file else [])
    sources = {file: _read(file) for file in ran}
    words = {file: _words(source) for file, source in sources.items()}
    for file, lines in ran.items():
        sample = events.safely(_sample)(sources[file], lines) or {"partial": True}
        sample.setdefault("partial", file in _early)
        events.emit("lines", file=file, testFiles=_test_files(file, users, words), **sample)
    events.emit("traced")


def _read(file):
    with open(file, "rb") as source:
        return source.read()


def _words(source):
    import re

    return set(re.findall(rb"\w+", source))


def _test_files(file, users, words):
    """A module's top level runs once, so the tests of every file that names the module count as well."""
    if not users[file]:
        return []
    folder, name = os.path.split(file[: -len(".py")])
    names = {os.fsencode(os.path.basename(folder) if name == "__init__" else name)}
    if names <= words.get(os.path.join(folder, "__init__.py"), set()):
        names.add(os.fsencode(os.path.basename(folder)))
    return sorted(users[file].union(*(users[other] for other in users if names & words[other])))


def _sample(source, ran):
    """Sorts the lines of code by whether their statement ran, since Python reports only some lines of a long one."""
    import ast
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source)
        code = _code_lines(compile(tree, "", "exec", dont_inherit=True))
    statement = {}
    # The walk reaches a statement before those inside it.
    for node in ast.walk(tree):
        if isinstance(node, (ast.stmt, ast.ExceptHandler)):
            statement.update(dict.fromkeys(range(node.lineno, node.end_lineno + 1), node.lineno))
    started = {statement.get(line, line) for line in ran}
    run = {line for line in code if statement.get(line, line) in started}
    return {"run": sorted(run), "notRun": sorted(code - run)}


def _code_lines(code):
    import dis

    lines = {line for _, line in dis.findlinestarts(code) if line}
    return lines.union(*(_code_lines(inner) for inner in code.co_consts if isinstance(inner, type(code))))
