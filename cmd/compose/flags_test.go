package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/compose/compose/internal/testkit/promise"
)

func flagLines() (lines []string) {
	root := rootCommand()
	root.InitDefaultVersionFlag()
	for _, cmd := range append(root.Commands(), root) {
		lines = append(lines, cmd.Name())
		cmd.Flags().VisitAll(func(f *pflag.Flag) { lines = append(lines, cmd.Name()+" --"+f.Name+" "+f.Value.Type()) })
	}
	return lines
}

func TestCommandsAndFlagsOnlyGrow(t *testing.T) {
	promise.Keep(t, "testdata/flags.txt", flagLines(), *update)
}

func TestEveryCommandIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/command.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range rootCommand().Commands() {
		if !strings.Contains(string(page), "`compose "+cmd.Name()) {
			t.Errorf("docs/command.md does not mention compose %s", cmd.Name())
		}
	}
}
