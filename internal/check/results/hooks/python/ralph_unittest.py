"""unittest. It listens on the result of the outermost suite, whichever runner made that."""
import os
import sys

import ralph_events as events
import ralph_lines as lines


def install(unittest):
    if events.NESTED:
        return
    run_suite = unittest.TestSuite.run

    def run(suite, result, *args, **options):
        if events.running or events.safely(prepare)(unittest, suite) is None:
            return run_suite(suite, result, *args, **options)
        listener = Listener(list(cases(unittest, suite)))
        try:
            events.enter()
            events.safely(listener.attach)(result)
            return run_suite(suite, result, *args, **options)
        finally:
            listener.detach(result)
            events.leave()

    unittest.TestSuite.run = run
    watch_loading(unittest.TestLoader, "_find_test_path", os.path.realpath)
    watch_loading(unittest.TestLoader, "loadTestsFromName", module_file)


def watch_loading(loader, method, file_of):
    """Notices a test file that ends the process when it is imported."""
    load = getattr(loader, method)

    def watched(self, name, *args, **options):
        if events.running:
            return load(self, name, *args, **options)
        events.safely(lines.start)()
        file = events.safely(file_of)(name) or ""
        if file.endswith(".py"):
            events.emit("begin", file=file)
        loaded = load(self, name, *args, **options)
        events.emit("end", file=file)
        return loaded

    setattr(loader, method, watched)


def module_file(name):
    """Returns the file that a dotted name is in, without importing it."""
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        for folder in sys.path:
            for ending in (".py", "/__init__.py"):
                file = os.path.realpath(os.path.join(folder, *parts[:length]) + ending)
                if events.is_source(file) and os.path.isfile(file):
                    return file
    return ""


def prepare(unittest, suite):
    if not isinstance(suite._tests, list):
        return None
    if events.ONLY and any(events.wanted(identify(test)[0]) for test in cases(unittest, suite)):
        prune(unittest, suite)
    lines.keep()
    lines.start()
    return suite


def cases(unittest, suite):
    for test in suite:
        if isinstance(test, unittest.BaseTestSuite):
            yield from cases(unittest, test)
        elif test is not None:
            yield test


def prune(unittest, suite):
    suites = [test for test in suite if isinstance(test, unittest.BaseTestSuite)]
    for inner in suites:
        prune(unittest, inner)
    suite._tests = [test for test in suite if isinstance(test, unittest.BaseTestSuite) or events.wanted(identify(test)[0])]


def is_placeholder(test):
    """The loader makes up a test for a module that failed, or was skipped, on import."""
    return type(test).__module__ == "unittest.loader"


def identify(test):
    """Returns a test's file and name."""
    if is_placeholder(test):
        return module_file(test._testMethodName), test._testMethodName
    if hasattr(test, "_dt_test"):
        return os.path.realpath(test._dt_test.filename or "/"), test.id()
    module = type(test).__module__
    file, name = getattr(sys.modules.get(module), "__file__", None) or "/", test.id()
    return os.path.realpath(file), name[len(module) + 1 :] if name.startswith(module + ".") else name


def describe(error):
    import traceback

    return "".join(traceback.format_exception_only(error[0], error[1]))


class Listener:
    """Reports each test once. A failed subtest fails its test, since its parameters would not make a stable name."""

    METHODS = ("startTest", "stopTest", "addError", "addFailure", "addSkip", "addSubTest", "addExpectedFailure", "addUnexpectedSuccess")

    def __init__(self, tests):
        # The tests that have not ended, by id(). Their files are found now, before a test can replace what that needs.
        self.waiting = {id(test): (test, *(events.safely(identify)(test) or ("", ""))) for test in tests}
        self.left = {}
        for _, file, _ in self.waiting.values():
            self.left[file] = self.left.get(file, 0) + 1
        self.test, self.status, self.messages = None, "passed", []

    def attach(self, result):
        for file in self.left:
            events.emit("begin", file=file)
        for name in self.METHODS:
            if hasattr(result, name):
                setattr(result, name, self.both(events.safely(getattr(self, name)), getattr(result, name)))

    @staticmethod
    def both(ours, theirs):
        def call(*args, **options):
            ours(*args, **options)
            return theirs(*args, **options)

        return call

    def detach(self, result):
        for name in self.METHODS:
            getattr(result, "__dict__", {}).pop(name, None)

    def finish(self, test, status, message=""):
        _, file, name = self.waiting.pop(id(test))
        if is_placeholder(test) and status == "failed":
            events.emit("unbuilt", file=file)
        else:
            events.result(status, file, name, message)
        self.left[file] -= 1
        if not self.left[file]:
            events.emit("end", file=file)

    def finish_group(self, holder, status, message=""):
        """Gives the result of setUpClass or setUpModule to the tests that it kept from running."""
        fixture, _, group = holder.id().rstrip(")").partition(" (")
        if not fixture.startswith("setUp"):
            events.result(status, module_file(group), holder.id(), message)
            return
        for test, _, _ in list(self.waiting.values()):
            if group in (type(test).__module__, type(test).__module__ + "." + type(test).__qualname__):
                self.finish(test, status, message)

    def startTest(self, test):
        self.test, self.status, self.messages = test, "passed", []
        lines.switch(self.waiting[id(test)][1])

    def stopTest(self, test):
        self.test = None
        lines.switch("")
        # The method is also called while an interrupt unwinds the test.
        if not isinstance(sys.exc_info()[1], KeyboardInterrupt):
            self.finish(test, self.status, "".join(self.messages))

    def fail(self, message):
        self.status = "failed"
        self.messages = (self.messages + [message])[:20]

    def addError(self, test, error):
        if self.test is None:
            self.finish_group(test, "failed", describe(error))
        else:
            self.fail(describe(error))

    addFailure = addError

    def addSubTest(self, test, subtest, error):
        if error is not None:
            self.fail(subtest.id()[len(test.id()) :].strip() + " " + describe(error))

    def addSkip(self, test, reason):
        if self.test is None and id(test) in self.waiting:
            self.finish(test, "skipped")
        elif self.test is None:
            self.finish_group(test, "skipped")
        elif test is self.test and self.status == "passed":
            self.status = "skipped"

    def addExpectedFailure(self, test, error):
        self.status = "skipped"

    def addUnexpectedSuccess(self, test):
        self.fail("The test is expected to fail, and passed.")
