package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/compose/compose/internal/testkit/pgserver"
)

const (
	pythonFolder = "contenders/python"
	requirements = pythonFolder + "/requirements.txt"
)

// A lab is a folder in the user's cache, with the programs built and Python's
// packages installed. The stores go there too: a temporary folder may be in
// memory, where a sync costs nothing.
type lab struct {
	options
	dir      string
	postgres *pgserver.Server // nil until a trial needs it
}

func newLab(ctx context.Context, o options, entered []contender, chosen []trial) (*lab, error) {
	if _, err := os.Stat(requirements); err != nil {
		return nil, errors.New("run it in the folder bench/ of the repository")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	l := &lab{options: o, dir: filepath.Join(cache, "compose-bench")}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return nil, err
	}
	if o.profiles != "" {
		if err := os.MkdirAll(o.profiles, 0o750); err != nil {
			return nil, err
		}
	}
	log.Print("building in ", l.dir)
	for _, c := range entered {
		if c.isGo() {
			err = build(ctx, ".", "./contenders/"+c.name, l.program(c))
		} else {
			err = l.installPython(ctx)
		}
		if err == nil && slices.ContainsFunc(chosen, func(t trial) bool { return t.command && t.admits(c) }) {
			err = build(ctx, "..", "./cmd/compose", l.command())
		}
		if err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *lab) program(c contender) string {
	if c.isGo() {
		return filepath.Join(l.dir, "bin", c.name)
	}
	return l.python()
}

func (l *lab) python() string { return filepath.Join(l.dir, "venv", "bin", "python") }

func (l *lab) command() string { return filepath.Join(l.dir, "bin", "command") }

func build(ctx context.Context, module, pkg, output string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", output, pkg)
	cmd.Dir, cmd.Env = module, append(os.Environ(), "CGO_ENABLED=0")
	return quietly(cmd)
}

// installPython makes the environment anew unless it has today's requirements.
func (l *lab) installPython(ctx context.Context) error {
	wanted, err := os.ReadFile(requirements)
	if err != nil {
		return err
	}
	venv := filepath.Join(l.dir, "venv")
	receipt := filepath.Join(venv, "requirements.txt")
	if installed, _ := os.ReadFile(receipt); bytes.Equal(installed, wanted) {
		return nil
	}
	log.Print("installing ", requirements)
	if err := quietly(exec.CommandContext(ctx, "python3", "-m", "venv", "--clear", venv)); err != nil {
		return err
	}
	if err := quietly(exec.CommandContext(ctx, l.python(), "-m", "pip", "install", "--quiet", "--requirement", requirements)); err != nil {
		return err
	}
	return os.WriteFile(receipt, wanted, 0o600)
}

// quietly shows a command's output only in its error.
func quietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
