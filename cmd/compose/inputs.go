package main

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/internal/bounded"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// inputFlags are the flags that give a spec's inputs.
type inputFlags struct {
	pairs []string
	file  string
}

func (f *inputFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.pairs, "input", nil, "one of the spec's inputs, as `NAME=VALUE`")
	cmd.Flags().StringVar(&f.file, "inputs", "", "a JSON or YAML `FILE` of inputs")
}

func (f *inputFlags) values() (map[string]any, error) {
	values := map[string]any{}
	if f.file != "" {
		data, err := readFile(f.file)
		if err != nil {
			return nil, err
		}
		if err := yamltree.CheckValues(data, yamltree.AllLevels); err != nil {
			return nil, badRequest("%s: %w", f.file, err)
		}
		var inFile map[string]json.RawMessage
		if err := spec.Unmarshal(f.file, data, &inFile); err != nil {
			return nil, badRequest("%w", err)
		}
		for name, value := range inFile {
			values[name] = value
		}
	}
	for _, pair := range f.pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, badRequest("--input %s: expected NAME=VALUE", pair)
		}
		values[strings.TrimSpace(name)] = value
	}
	return values, nil
}

// Answers carry files in base64, so they may be larger than a message.
const maxFileSize = 2 * runner.MaxMessageSize

// readFile reads a file that a flag or an argument names; "-" is standard input.
func readFile(path string) ([]byte, error) {
	f := os.Stdin
	if path != "-" {
		var err error
		f, err = os.Open(path)
		if err != nil {
			return nil, badRequest("%w", err)
		}
		defer f.Close()
	}
	data, err := bounded.ReadAll(f, f.Name(), maxFileSize)
	if err != nil {
		return nil, badRequest("%w", err)
	}
	return data, nil
}
