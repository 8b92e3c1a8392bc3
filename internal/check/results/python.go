package results

import "errors"

// hookPython puts a sitecustomize module first on Python's path, which waits for unittest or pytest to be imported.
func (r *Recorder) hookPython() error {
	r.prepend("PYTHONPATH", r.path("hooks/python"), ":")
	wanted := r.wanted(".py")
	if len(r.wanted("conftest.py", "__init__.py")) > 0 {
		// Such a file has a part in the tests of all the files around it.
		wanted = nil
	}
	return errors.Join(r.shim("python", "hooks/python/python.sh", "python", "python3", "pytest"), r.selectFiles(python, wanted))
}
