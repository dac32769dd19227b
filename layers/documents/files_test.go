package documents_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/paper"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

func TestGrepSearchesANamedDocumentAndCountsTheOthers(t *testing.T) {
	dir := rig.Folder(t, rig.Files{
		"a.docx": string(word("Otters eat crabs").Data), "b.pdf": string(paper.PDF("Otters swim")), "c.txt": "Otters sleep",
		"scans/d.pdf": string(paper.PDF("")),
	})
	s := rig.StartIn(t, t.TempDir(), fmt.Sprintf("- {type: workspace, config: {root: %q}}", dir), "- type: files")
	grep := func(pairs ...any) llmtest.Reply { return rig.Call("file_grep", append(pairs, "pattern", "Otters")...) }
	rig.Match(t, s.Use(grep("path", "a.docx"), grep("path", "b.pdf"), grep("path", "scans/d.pdf"), grep(), grep("path", "scans"), grep("glob", "*.txt")),
		"a.docx:1:Otters eat crabs", "b.pdf:3:Otters swim", "error: …it holds no text…",
		"c.txt:1:Otters sleep\n[PDF and Office files not searched: 3 (a.docx, b.pdf, scans/d.pdf)…",
		"(no line matches)\n[PDF and Office files not searched: 1 …", "c.txt:1:Otters sleep")
}

func TestANotebookIsChangedAsJSONAndStaysJSON(t *testing.T) {
	const notebook = `{"nbformat": 4, "cells": [{"cell_type": "code", "source": ["print(\"one\")"]}]}`
	dir := rig.Folder(t, rig.Files{"a.ipynb": notebook})
	s := rig.StartIn(t, t.TempDir(), fmt.Sprintf("- {type: workspace, config: {root: %q}}", dir), "- type: files")
	edit := func(old, with string) llmtest.Reply {
		return rig.Call("file_edit", "path", "a.ipynb", "old_text", old, "new_text", with)
	}
	write := func(content string) llmtest.Reply {
		return rig.Call("file_write", "path", "a.ipynb", "content", content)
	}
	rig.Match(t, s.Use(rig.Call("file_read", "path", "a.ipynb"), edit(`print("one")`, "pass"), edit("one", "one\ntwo"), write(`print("two")`)),
		`…print("one")…The file itself is JSON…`, "error: …changes as JSON. Find the line with file_grep…",
		"error: …would no longer be JSON…", "error: …the content is not JSON…")
	rig.Equal(t, rig.Read(dir, "a.ipynb"), notebook)

	rig.Match(t, s.Use(edit(`\"one\"`, `\"two\"`)), "Changed…")
	rig.Equal(t, rig.Read(dir, "a.ipynb"), strings.Replace(notebook, "one", "two", 1))
	rig.Match(t, s.Use(write(notebook)), "Wrote…")
}
