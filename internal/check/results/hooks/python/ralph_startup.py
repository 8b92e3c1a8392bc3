"""Prepares a Python process: no stale bytecode, and a hook for each runner once that is imported."""
import os
import sys
from importlib import machinery

import ralph_events as events
import ralph_lines as lines
import ralph_pytest
import ralph_unittest


def install():
    compile_sources_afresh()
    hooks = {
        "subprocess": watch_children,
        "unittest": ralph_unittest.install,
        "_pytest.config": ralph_pytest.install,
        "_pytest.assertion.rewrite": ralph_pytest.rewrite_afresh,
    }
    for name in [name for name in hooks if name in sys.modules]:
        hooks.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, AfterImport(hooks))
    if events.NESTED:
        lines.start()
        lines.keep()
    elif events.is_source(os.path.realpath(sys.argv[0])) and sys.argv[0].endswith(".py"):
        lines.start()


def compile_sources_afresh():
    """Python trusts a .pyc if the source has the same size and second, so the repository's are neither read nor written."""
    cached = machinery.SourceFileLoader.get_code

    def get_code(self, fullname):
        path = self.get_filename(fullname)
        if events.is_source(os.path.realpath(path)):
            return self.source_to_code(self.get_data(path), path)
        # Installed packages do not change, and are slow to compile.
        setting = sys.dont_write_bytecode
        sys.dont_write_bytecode = setting and "/site-packages/" not in path
        try:
            return cached(self, fullname)
        finally:
            sys.dont_write_bytecode = setting

    machinery.SourceFileLoader.get_code = get_code


class AfterImport:
    """A finder that calls a function with a module as soon as the module has been run."""

    def __init__(self, hooks):
        self.hooks = hooks

    def find_spec(self, name, path=None, target=None):
        hook = self.hooks.get(name)
        spec = hook and machinery.PathFinder.find_spec(name, path)
        if not spec or not isinstance(spec.loader, machinery.SourceFileLoader):
            return None
        run = spec.loader.exec_module

        def exec_module(module):
            run(module)
            events.safely(hook)(module)

        spec.loader.exec_module = exec_module
        return spec

    def invalidate_caches(self):
        pass


def watch_children(subprocess):
    """Passes the hook through tox and nox, which filter the environment, and notices a test's child that lacks it."""
    original = subprocess.Popen.__init__

    def __init__(self, args, *rest, **options):
        env = options.get("env")
        if events.running:
            events.safely(check_child)(args, os.environ if env is None else env)
        elif env is not None and ("tox" in sys.modules or "nox" in sys.modules):
            options["env"] = with_hook(env)
        original(self, args, *rest, **options)

    __init__.__wrapped__ = original
    subprocess.Popen.__init__ = __init__


def check_child(args, env):
    isolated = isinstance(args, (list, tuple)) and any(flag in args[1:4] for flag in ("-I", "-E", "-S"))
    if isolated or "RALPH_RESULTS" not in env or events.HOOKS not in env.get("PYTHONPATH", ""):
        lines.doubt()


def with_hook(env):
    env = dict(env, **{name: value for name, value in os.environ.items() if name.startswith("RALPH_RESULTS")})
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [events.HOOKS, env.get("PYTHONPATH")]))
    return env
