"""pytest. The plugin is registered from inside, so a process that lacks this module is not told to load it."""
import os

import ralph_events as events
import ralph_lines as lines

NO_TESTS_COLLECTED = 5


def install(config):
    if events.NESTED:
        return
    create = config.PytestPluginManager.__init__

    def __init__(manager, *args, **options):
        create(manager, *args, **options)
        if not events.running:
            events.safely(register)(manager)

    config.PytestPluginManager.__init__ = __init__


def rewrite_afresh(rewrite):
    """pytest keeps .pyc files of its own, which go stale as Python's do."""
    read, write = rewrite._read_pyc, rewrite._write_pyc

    def ours(path):
        return events.is_source(os.path.realpath(path))

    rewrite._read_pyc = lambda source, *rest: None if ours(source) else read(source, *rest)
    rewrite._write_pyc = lambda state, code, *rest: ours(code.co_filename) or write(state, code, *rest)


def register(manager):
    import pytest

    plugin = Plugin if int(pytest.__version__.split(".")[0]) >= 7 else Plugin6
    manager.register(plugin(), "ralph-results")
    import_conftest = manager._importconftest

    def watched(path, *args, **options):
        """A conftest.py that fails on import ends pytest before any hook is called."""
        file = os.path.realpath(str(path))
        events.emit("begin", file=file)
        module = import_conftest(path, *args, **options)
        events.emit("end", file=file)
        return module

    manager._importconftest = watched
    lines.start()


def file_of(node):
    return os.path.realpath(str(getattr(node, "path", None) or node.fspath))


def describe(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash.message if crash else str(report.longrepr)


class Listener:
    """Reports in the process that runs the tests, which under xdist is a worker."""

    def __init__(self):
        self.listening = self.worker = False
        self.files, self.left = {}, {}
        self.status, self.messages = "passed", []

    def pytest_configure(self, config):
        self.worker = hasattr(config, "workerinput")
        if events.ONLY:
            # A part of the suite is not held to the coverage of the whole, or stopped by another file's import.
            config.option.continue_on_collection_errors = True
            coverage = config.pluginmanager.get_plugin("_cov")
            if coverage:
                coverage.options.cov_fail_under = 0

    def pytest_collectstart(self, collector):
        if not self.listening:
            self.listening = True
            events.enter()
            lines.keep()
        file = self.files[collector.nodeid] = file_of(collector)
        if os.path.isfile(file):
            events.emit("begin", file=file)

    def pytest_collectreport(self, report):
        file = self.files.get(report.nodeid)
        if file is None:
            return
        if report.failed and events.wanted(file):
            events.emit("unbuilt", file=file)
        elif report.skipped:
            events.result("skipped", file, os.path.basename(file))
        events.emit("end", file=file)

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if events.wanted(file_of(item))]

    def pytest_collection_finish(self, session):
        for file in set(self.files.values()):
            events.emit("end", file=file)
        for item in session.items:
            file = self.files[item.nodeid] = file_of(item)
            self.left[file] = self.left.get(file, 0) + 1
        if not self.worker and not session.config.option.collectonly:
            for file in self.left:
                events.emit("begin", file=file)

    def pytest_runtest_logstart(self, nodeid):
        self.status, self.messages = None, []
        lines.switch(self.files.get(nodeid, ""))

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.status = "failed"
            self.messages = (self.messages + [events.safely(describe)(report) or ""])[:20]
        elif self.status != "failed" and (report.skipped or report.passed and report.when == "call"):
            self.status = report.outcome

    def pytest_runtest_logfinish(self, nodeid):
        lines.switch("")
        file = self.files.get(nodeid)
        if file not in self.left or self.status is None:
            return
        events.result(self.status, file, nodeid.partition("::")[2] or nodeid, "\n".join(self.messages))
        self.left[file] -= 1
        if self.left[file] <= 0:
            events.emit("end", file=file)

    def pytest_sessionfinish(self, session):
        if events.ONLY and session.exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0

    def pytest_unconfigure(self):
        if self.listening:
            events.leave()


def unwanted(path):
    """Returns None, and not False, for a wanted path: that leaves the choice to the project's own settings."""
    file = os.path.realpath(str(path))
    return (file.endswith(".py") and not file.endswith("__init__.py") and not events.wanted(file)) or None


class Plugin(Listener):
    def pytest_ignore_collect(self, collection_path):
        return unwanted(collection_path)


class Plugin6(Listener):
    """Before version 7 the hook's parameter had another name."""

    def pytest_ignore_collect(self, path):
        return unwanted(path)
