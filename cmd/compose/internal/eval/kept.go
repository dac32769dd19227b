package eval

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"sync"
)

// keptMarks is the file of the marks that one command has given, so that it is not asked twice.
type keptMarks struct {
	earlier map[string]mark // by the digest of the command's input

	mu   sync.Mutex
	file *os.File
}

type keptMark struct {
	Input string `json:"input_digest"`
	mark
}

func openKeptMarks(path string) (*keptMarks, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	if err == nil && len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
		_, err = file.WriteString("\n") // a crash has torn the last line
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	k := &keptMarks{earlier: map[string]mark{}, file: file}
	for line := range bytes.Lines(data) {
		var kept keptMark
		if json.Unmarshal(line, &kept) == nil { // else the command is asked again
			k.earlier[kept.Input] = kept.mark
		}
	}
	return k, nil
}

// add is safe for concurrent use.
func (k *keptMarks) add(input string, m mark) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return json.NewEncoder(k.file).Encode(keptMark{Input: input, mark: m})
}

func (k *keptMarks) close() { k.file.Close() }
