"""Has pytest, unittest and doctest record each test's result for crew. Python loads this as it starts.

PYTEST_DONT_REWRITE
"""
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
TOP = os.path.dirname(HERE)
# What a test starts, in this process or another, is the test's own business.
INSIDE = "CREW_INSIDE_TEST"
is_outermost = not os.environ.get(INSIDE)
is_testing = False


def record(runner, **fields):
    import json

    with real_open(os.path.join(TOP, "results", "%d.jsonl" % real_getpid()), "a") as file:
        file.write(json.JSONEncoder().encode(dict(fields, runner=runner)) + "\n")


# Tests replace these.
real_open, real_getpid = open, os.getpid


def read_selection():
    import json

    with open(os.path.join(TOP, "selection.json")) as file:
        return json.load(file)


def last_line(text):
    return (str(text).strip().splitlines() or [""])[-1][:300]


class PytestRecorder:
    def note(self, report, result):
        path, bracket, case = report.nodeid.partition("[")
        suite, _, name = path.rpartition("::")
        crash = getattr(report.longrepr, "reprcrash", None)
        message = crash.message[:300] if crash else last_line(report.longrepr or "")
        record("pytest", suite=suite, name=name, case=bracket + case, result=result, message=message)

    def pytest_sessionstart(self):
        record("pytest", run="began")

    def pytest_sessionfinish(self, exitstatus):
        # `pytest.exit` can end a run with any status.
        if not self.was_interrupted:
            record("pytest", run="ended")

    was_interrupted = False

    def pytest_keyboard_interrupt(self, excinfo):
        self.was_interrupted = excinfo.typename == "Exit"

    def pytest_collectreport(self, report):
        if report.failed:
            self.note(report, "unloaded")

    def pytest_runtest_logreport(self, report):
        is_subtest = hasattr(report, "context")
        if report.failed or not is_subtest and (report.skipped or report.when == "call"):
            self.note(report, report.outcome)


class PytestSelector:
    def __init__(self, names):
        self.names = set(names)

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if item.name.partition("[")[0] in self.names]


def pytest_configure(config):
    global is_testing
    others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name and name != "crew_results"]
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)
    if is_testing:
        return
    is_testing = True
    os.environ[INSIDE] = "1"
    config.add_cleanup(end_testing)
    selection = read_selection()
    if selection["stops_early"]:
        config.option.maxfail = 1
    # The workers of pytest-xdist must collect alike, and they don't load this.
    if selection["names"] and not getattr(config.option, "numprocesses", None):
        config.pluginmanager.register(PytestSelector(selection["names"]))
    config.pluginmanager.register(PytestRecorder())


def end_testing():
    global is_testing
    is_testing = False
    os.environ.pop(INSIDE, None)


def join_pytest(_):
    sys.modules["crew_results"] = THIS
    os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), "crew_results"]))
    # crew asks for these lines in case this file is not loaded.
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace("-rfEp ", "")


def watched(runner, run):
    """Calls `run`, between records that show whether it came back."""
    global is_testing
    is_testing = True
    os.environ[INSIDE] = "1"
    record(runner, run="began")
    try:
        outcome = run()
        record(runner, run="ended")
        return outcome
    finally:
        end_testing()


def join_unittest(module):
    run, selection = module.TestCase.run, read_selection()
    lists = {"failures": "failed", "errors": "failed", "unexpectedSuccesses": "failed"}
    lists.update(skipped="skipped", expectedFailures="skipped")

    def run_and_record(test, result=None):
        if is_testing or not all(hasattr(result, name) for name in lists):
            return run(test, result)
        suite, _, name = test.id().rpartition(".")
        is_unloaded = suite == "unittest.loader._FailedTest" or suite.startswith("unittest.loader._FailedTest.")
        if selection["names"] and name not in selection["names"] and not is_unloaded:
            return result
        known = {key: len(getattr(result, key)) for key in lists}
        returned = watched("unittest", lambda: run(test, result))
        added = [(word, entry) for key, word in lists.items() for entry in getattr(result, key)[known[key] :]]
        # A subtest that is skipped leaves the rest of its test running.
        added = [(word, entry) for word, entry in added if word == "failed" or entry[0] is test]
        word, entry = added[0] if added else ("passed", None)
        message = last_line(entry[1]) if isinstance(entry, tuple) else ""
        if is_unloaded:
            suite, name, word = "", test._testMethodName, "unloaded"
        record("unittest", suite=suite, name=name, result=word, message=message)
        if word == "failed" and selection["stops_early"]:
            result.stop()
        return returned

    module.TestCase.run = run_and_record


def join_doctest(module):
    run = module.DocTestRunner.run

    def run_and_record(runner, test, *rest, **named):
        if is_testing or not test.examples:
            return run(runner, test, *rest, **named)
        outcome = watched("doctest", lambda: run(runner, test, *rest, **named))
        suite, _, name = test.name.rpartition(".")
        word = "failed" if outcome.failed else "passed" if outcome.attempted else "skipped"
        record("doctest", suite=suite, name=name, result=word)
        return outcome

    module.DocTestRunner.run = run_and_record


def join_tox(_):
    """tox passes few variables on to what it starts."""
    import subprocess

    start = subprocess.Popen.__init__

    def start_with_this(process, *rest, **named):
        if named.get("env") is not None and not is_testing:
            path = os.pathsep.join(filter(None, [HERE, named["env"].get("PYTHONPATH")]))
            named["env"] = dict(named["env"], PYTHONPATH=path)
        start(process, *rest, **named)

    subprocess.Popen.__init__ = start_with_this


JOINS = {"_pytest": join_pytest, "unittest.case": join_unittest, "doctest": join_doctest, "tox": join_tox}


class Importer:
    """Joins each runner once it is imported, so that other programs start as fast as ever."""

    def find_spec(self, name, path=None, target=None):
        if name not in JOINS:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, Importer))
        specs = (finder.find_spec(name, path, target) for finder in others if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            spec.loader = Loader(spec.loader)
        return spec


class Loader:
    def __init__(self, own):
        self.own = own

    def __getattr__(self, name):
        return getattr(self.own, name)

    def exec_module(self, module):
        self.own.exec_module(module)
        JOINS[module.__name__](module)

    def get_code(self, name):
        # `python -m doctest` would run the module without importing it.
        if name == "doctest":
            return compile("import doctest, sys; sys.exit(doctest._test())", "<doctest>", "exec")
        return self.own.get_code(name)


THIS = sys.modules[__name__]
if is_outermost and sys.version_info >= (3, 6):
    sys.meta_path.insert(0, Importer())

# This file hides any other of its name, so load that too.
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
del sys.modules[__name__]
try:
    import sitecustomize  # noqa: F401
except ImportError as error:
    sys.modules[__name__] = THIS
    if getattr(error, "name", __name__) != __name__:
        raise
