// Package need lets a test say what it needs beyond Go. When that is missing
// the test is skipped, or fails if the CI variable is set.
package need

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Missing ends a test that cannot run here, saying why.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Program returns the path of an installed program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "needs "+name+" on PATH")
	}
	return path
}

// Python returns the path of the python3 on PATH, which has the modules installed.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	python := Program(t, "python3")
	// Finding a module is much quicker than importing it.
	const find = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
	for _, module := range modules {
		if err := exec.Command(python, "-c", find, module).Run(); err != nil {
			Missing(t, "needs a python3 on PATH that has the module "+module)
		}
	}
	return python
}

// Shared returns the path of a data set in the folder "shared" beside the
// checkout.
func Shared(t testing.TB, name string) string {
	t.Helper()
	if data := os.Getenv("COMPOSE_TEST_DATA"); data != "" {
		return filepath.Join(data, name)
	}
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		path := filepath.Join(dir, "shared", name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	Missing(t, "needs the data set "+name+", in the folder that COMPOSE_TEST_DATA names")
	return ""
}

// CheckSandbox returns why bubblewrap cannot make a sandbox here, or nil.
func CheckSandbox() error { return sandboxError() }

var sandboxError = sync.OnceValue(func() error {
	out, err := exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput()
	if err != nil {
		return fmt.Errorf("needs a bubblewrap that works: %w: %s", err, out)
	}
	return nil
})
