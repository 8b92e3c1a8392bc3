"""Loaded into every Python process of a measured gate. Whatever goes wrong here must leave the process as it was."""
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


def load_hidden_module():
    """Imports the sitecustomize module that this one stands in front of."""
    from importlib import machinery

    spec = machinery.PathFinder.find_spec("sitecustomize", sys.path)
    if spec is not None and spec.loader is not None:
        from importlib import util

        sys.modules["sitecustomize"] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if sys.version_info >= (3, 8):
    try:
        if os.environ.get("RALPH_RESULTS"):
            import ralph_startup

            ralph_startup.install()
    except Exception:
        pass  # The gate is then unmeasured.

if sys.version_info >= (3, 5):
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    load_hidden_module()
