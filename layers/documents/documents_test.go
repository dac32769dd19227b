package documents_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/paper"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestMain(m *testing.M) { rig.Main(m) }

var done = llmtest.Say("Done.")

func word(text string) llm.Attachment {
	return llm.Attachment{Name: "a.docx", MediaType: "application/zip", Data: paper.Word(paper.Paragraph(text))}
}

func pdf(text string) llm.Attachment {
	return llm.Attachment{Name: "a.pdf", MediaType: "application/pdf", Data: paper.PDF(text)}
}

func guardrail(kind, action string) string {
	return fmt.Sprintf("{type: guardrail, config: {applies_to: [%s], pattern: [crabs], action: %s}}", kind, action)
}

// shown describes the files in the last request to the model.
func shown(s *rig.Session) []string {
	var files []string
	for _, m := range s.Requests[len(s.Requests)-1].Messages {
		for _, a := range m.Attachments {
			files = append(files, fmt.Sprintf("%s %s %s", a.Name, a.MediaType, a.Data))
		}
	}
	return files
}

func TestAModelGetsAnAttachmentAsItCanReadIt(t *testing.T) {
	s := rig.Start(t, rig.Spec(nil))
	s.Run(t.Context(), runner.Request{Prompt: "Read.", Attachments: []llm.Attachment{
		word("Otters eat crabs"),
		pdf("Otters"),
		{Name: "a.ipynb", MediaType: "text/plain", Data: []byte(`{"cells": [{"cell_type": "code", "source": "1+1"}]}`)},
		{Name: "a.doc", MediaType: "application/msword", Data: []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00")},
		{Name: "gbk.csv", MediaType: "text/csv; charset=gbk", Data: []byte("\xcb\xae\xba\xf8")},
		{Name: "wide.txt", MediaType: "text/plain; charset=utf-16le", Data: []byte("H\x00i\x00")},
		{Name: "old.csv", MediaType: "text/csv", Data: []byte("caf\xe9")},
	}}, done)
	rig.Match(t, shown(s), "a.docx text/plain Otters eat crabs", "a.pdf application/pdf %PDF…", "a.ipynb text/plain [Cell 1, code]\n\n1+1",
		"a.doc text/plain [This file is not shown: it is in an old Office format…", "gbk.csv text/plain 水壶", "wide.txt text/plain Hi", "old.csv text/plain café")
	rig.Match(t, s.Warnings(), `the file "a.doc" is replaced by a note: …`, `the file "old.csv" is not all UTF-8…Windows-1252…`)
}

func TestAnAttachmentInUndeclaredUTF16GetsAWarning(t *testing.T) {
	s := rig.Start(t, rig.Spec(nil))
	file := llm.Attachment{Name: "wide.txt", MediaType: "application/octet-stream", Data: []byte("H\x00i\x00")}
	s.Run(t.Context(), runner.Request{Prompt: "Read.", Attachments: []llm.Attachment{file}}, done)
	rig.Match(t, s.Warnings(), `the file "wide.txt" has NUL bytes; if it is text in UTF-16…`)
}

func TestASecretInADocumentIsMasked(t *testing.T) {
	const secret = "otter-pass-1234"
	s := rig.Start(t, rig.Spec(nil))
	s.Run(t.Context(), runner.Request{
		Prompt: "Read.", Secrets: []string{secret}, Attachments: []llm.Attachment{word("Use " + secret), pdf("Use " + secret)},
	}, done)
	rig.Match(t, shown(s), "a.docx.txt text/plain Use [redacted]", "a.pdf.txt text/plain [Page 1]\n\nUse [redacted]")
	rig.Match(t, s.Warnings(), "a secret was masked in the attachment a.docx.txt", "a secret was masked in the attachment a.pdf.txt")
}

func TestMaskingKeepsATextInDeclaredUTF16Readable(t *testing.T) {
	wide := strings.Join(strings.Split("Use otter-pass-1234 now", ""), "\x00") + "\x00"
	file := llm.Attachment{Name: "a.txt", MediaType: "text/plain; charset=utf-16le", Data: []byte(wide)}
	s := rig.Start(t, rig.Spec(nil))
	s.Run(t.Context(), runner.Request{Prompt: "Read.", Secrets: []string{"otter-pass-1234"}, Attachments: []llm.Attachment{file}}, done)
	rig.Match(t, shown(s), "a.txt text/plain… Use [redacted] now")
}

func TestASecretInAnAnswersDocumentIsNotStored(t *testing.T) {
	const secret = "otter-pass-1234"
	s := rig.Start(t, rig.Spec([]string{"type: ask-human"}))
	file := map[string]any{"name": "a.docx", "media_type": "application/zip", "data": word("Use " + secret).Data}
	answers := runner.Answers{Calls: map[string]any{"c1": map[string]any{"values": map[string]any{"f": file}}}}
	stored := runner.MaskRequest(s.Plan, runner.Request{Answers: answers, Secrets: []string{secret}}).Answers
	masked := base64.StdEncoding.EncodeToString([]byte("Use [redacted]"))
	rig.Equal(t, fmt.Sprintf("%s", stored.Calls["c1"]), `{"values":{"f":{"data":"`+masked+`","media_type":"text/plain","name":"a.docx.txt"}}}`)

	s.Prompt("Hi", llmtest.Call("ask_human", `{"question": "Which?", "fields": [{"name": "f", "type": "file"}]}`))
	s.Run(t.Context(), runner.Request{Answers: stored}, done)
	rig.Match(t, shown(s), "a.docx.txt text/plain Use [redacted]")
}

func TestAGuardrailSeesTheTextOfAPromptsDocuments(t *testing.T) {
	wide := llm.Attachment{Name: "a.txt", MediaType: "text/plain", Data: []byte("c\x00r\x00a\x00b\x00s\x00")}
	for _, file := range []llm.Attachment{word("Otters eat crabs"), pdf("Otters eat crabs"), wide} {
		s := rig.Start(t, rig.Spec([]string{guardrail("input", "block")}))
		result := s.Run(t.Context(), runner.Request{Prompt: "Read.", Attachments: []llm.Attachment{file}})
		rig.Match(t, []string{rig.Outcome(result)}, "…the prompt was blocked…")
	}

	damaged := llm.Attachment{Name: "b.pdf", MediaType: "application/pdf", Data: []byte("%PDF-1.7 crabs")}
	s := rig.Start(t, rig.Spec([]string{guardrail("input", "redact")}))
	s.Run(t.Context(), runner.Request{Prompt: "Read.", Attachments: []llm.Attachment{word("No crabs"), pdf("Fish"), pdf(""), damaged}}, done)
	rig.Match(t, shown(s), "a.docx.txt text/plain No [removed]", "a.pdf application/pdf %PDF…", "a.pdf application/pdf %PDF…",
		"b.pdf.txt text/plain [This file is not shown: it is a damaged PDF…")
}

func TestAGuardrailSeesTheTextOfAnAnswersFiles(t *testing.T) {
	answer := func(action string, file llm.Attachment, replies ...llmtest.Reply) (*rig.Session, *runner.Result) {
		s := rig.Start(t, rig.Spec([]string{"type: ask-human", guardrail("input", action)}))
		s.Prompt("Hi", llmtest.Call("ask_human", `{"question": "Which?", "fields": [{"name": "f", "type": "file"}]}`))
		given := fmt.Sprintf("{name: %s, media_type: %s, data: %q}", file.Name, file.MediaType, base64.StdEncoding.EncodeToString(file.Data))
		return s, s.Resume("calls: {c1: {values: {f: "+given+"}}}", replies...)
	}
	for _, file := range []llm.Attachment{word("No crabs"), pdf("No crabs"), {Name: "a.txt", MediaType: "text/plain", Data: []byte("No crabs")}} {
		_, result := answer("block", file)
		rig.Match(t, []string{rig.Outcome(result)}, "…an answer was blocked…")
		s, _ := answer("redact", file, done)
		rig.Match(t, shown(s), "a.… text/plain …No [removed]")
	}
	s, _ := answer("block", word("Fish"), done)
	rig.Match(t, shown(s), "a.docx text/plain Fish")
}

// fetch returns a session in which the model has called a tool that gives the reply.
func fetch(t *testing.T, contentType string, body []byte, keys string, layers ...string) *rig.Session {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(body)
	}))
	defer server.Close()
	tool := fmt.Sprintf("{type: tools, config: {tools: [{name: get, http: {url: %q}, %s}]}}", server.URL, keys)
	s := rig.Start(t, rig.Spec(append(layers, tool)))
	s.Prompt("Get it.", llmtest.Call("get", "{}"), done)
	return s
}

func TestAToolsDocumentIsReadAndScreened(t *testing.T) {
	file := word("No crabs").Data
	rig.Match(t, shown(fetch(t, "application/octet-stream", file, "")), "reply text/plain No crabs")
	rig.Match(t, shown(fetch(t, "application/octet-stream", file, "", guardrail("tool_result", "redact"))), "reply text/plain No [removed]")
	blocked := fetch(t, "application/pdf", paper.PDF("No crabs"), "", guardrail("tool_result", "block"))
	rig.Match(t, append(shown(blocked), blocked.Told()), "c1 failed: The result of this call was blocked…")
}

func TestAReplyIsReadInTheEncodingThatItDeclares(t *testing.T) {
	const kettle = "\xcb\xae\xba\xf8" // in GBK
	for _, test := range []struct{ contentType, body, keys, want string }{
		{"text/plain; charset=GBK", kettle, "", "水壶"},
		{"text/html", "<meta charset=gbk>" + kettle, "", "<meta charset=gbk>水壶"},
		{"text/html; charset=utf-8", "<meta charset=gbk>水壶", "", "<meta charset=gbk>水壶"},
		{"text/plain; charset=gbk", "\ufeff水壶", "", "水壶"},
		{"text/plain; charset=nonsense", "Größe\xe9", "", "Größeé"},
		{"application/json; charset=gbk", `{"a": "` + kettle + `", "b": 1}`, "pick: [a]", `{"a":"水壶"}`},
	} {
		rig.Equal(t, fetch(t, test.contentType, []byte(test.body), test.keys).Told(), "c1: "+test.want)
	}
}

func TestAWorkspaceKeepsADocumentWholeForFileRead(t *testing.T) {
	file := word("Otters eat crabs")
	dir := rig.Folder(t, rig.Files{"a.pdf": string(paper.PDF("One", "Two")), "scan.pdf": string(paper.PDF("")), "cut.ipynb": `{"cells"`})
	s := rig.StartIn(t, t.TempDir(), fmt.Sprintf("- {type: workspace, config: {root: %q}}", dir), "- type: files")
	s.Request.Attachments = []llm.Attachment{file}
	read := func(path string, pairs ...any) llmtest.Reply {
		return rig.Call("file_read", append(pairs, "path", path)...)
	}
	rig.Match(t, s.Use(read("attachments/a.docx"), read("a.pdf", "start_line", 5), read("scan.pdf"), read("cut.ipynb")),
		"1\tOtters eat crabs", "5\t[Page 2]\n6\t\n7\tTwo", "…scan.pdf cannot be read: it holds no text; a scan needs OCR first", "1\t{\"cells\"")
	rig.Equal(t, rig.Read(dir, "attachments/a.docx"), string(file.Data))
	if step := rig.Step(t, s.Plan, "file_read", `{"path": "attachments/a.docx"}`); !strings.Contains(step, "Otters eat crabs") {
		t.Errorf("a flow's step gets %q", step)
	}
}

func TestAStrayByteSurvivesAnEditAndChangesNoOtherLetter(t *testing.T) {
	dir := rig.Folder(t, rig.Files{"a.txt": "Größe \xe9\n"})
	s := rig.StartIn(t, t.TempDir(), fmt.Sprintf("- {type: workspace, config: {root: %q}}", dir), "- type: files")
	rig.Match(t, s.Use(rig.Call("file_read", "path", "a.txt"), rig.Call("file_edit", "path", "a.txt", "old_text", "Größe", "new_text", "Maß")),
		"1\tGröße é", "Changed…")
	rig.Equal(t, rig.Read(dir, "a.txt"), "Maß \xe9\n")
}
