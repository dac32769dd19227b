package pdfium

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klippa-app/go-pdfium/requests"
	"github.com/tetratelabs/wazero"

	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/internal/testkit/paper"
)

func mustRead(t *testing.T) {
	t.Helper()
	pages, err := Pages(t.Context(), paper.PDF("Otters"))
	if err != nil || pages[0].Text != "Otters" {
		t.Fatalf("got %v, %v", pages, err)
	}
}

func TestTheModuleCannotOpenAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.pdf")
	if err := os.WriteFile(path, paper.PDF("Otters"), 0o600); err != nil {
		t.Fatal(err)
	}
	instance, err := sharedEngine().newInstance(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer instance.Close()
	if _, err := instance.OpenDocument(&requests.OpenDocument{FilePath: &path}); err == nil {
		t.Error("it opened a file on the disk")
	}
}

func TestAReadingThatIsGivenUpFreesItsInstance(t *testing.T) {
	mustRead(t)
	slow := paper.DrawnPDF("/Subtype/Type1/BaseFont/Helvetica", "", strings.Repeat("BT /F 1 Tf 9 9 Td (a) Tj ET ", 200_000))
	for range maxInstances + 1 {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err := Pages(ctx, slow)
		cancel()
		if !errors.Is(err, doctype.ErrUnfinished) {
			t.Fatalf("got %v", err)
		}
	}
	mustRead(t)
}

func TestAPageThatExpandsBeyondTheMemoryIsRefused(t *testing.T) {
	if interpret {
		t.Skip("the interpreter takes minutes to fill the memory")
	}
	eighty := "/Contents[" + strings.Repeat("3 0 R ", 80) + "]"
	file := bytes.Replace(paper.DrawnPDF("", paper.Stream(strings.Repeat(" ", 8<<20)), ""), []byte("/Contents 5 0 R"), []byte(eighty), 1)
	if _, err := Pages(t.Context(), file); err == nil || !strings.Contains(err.Error(), "512 MiB") {
		t.Errorf("got %v", err)
	}
	mustRead(t)
}

func TestACacheThatCannotBeUsedIsMendedOrDoneWithout(t *testing.T) {
	const oneEmptyFunction = "\x00asm\x01\x00\x00\x00\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00\x0a\x04\x01\x02\x00\x0b"
	compile := func(cache wazero.CompilationCache) error {
		runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfig().WithCompilationCache(cache))
		defer runtime.Close(t.Context())
		_, err := runtime.CompileModule(t.Context(), []byte(oneEmptyFunction))
		return err
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	folder := filepath.Join(t.TempDir(), "missing")
	must(withCache(folder, compile))
	files, _ := filepath.Glob(filepath.Join(folder, "*", "*"))
	if len(files) == 0 {
		t.Skip("this platform has no compiler, and so no cache")
	}

	must(os.WriteFile(files[0], []byte("damaged"), 0o600))
	must(withCache(folder, compile))
	if mended, err := os.ReadFile(files[0]); err != nil || string(mended) == "damaged" {
		t.Errorf("the file holds %q, %v", mended, err)
	}

	must(withCache(filepath.Join(files[0], "below a file"), compile))
	must(withCache("", compile))

	// No file can be written where a full folder has its name, even by root.
	must(os.Remove(files[0]))
	must(os.MkdirAll(filepath.Join(files[0], "in the way"), 0o700))
	must(withCache(folder, compile))
}

func TestAnEncryptedFileIsReadUnlessItNeedsAPassword(t *testing.T) {
	if interpret {
		t.Skip("the interpreter takes too long to derive a key for AES-256")
	}
	for name, want := range map[string]string{
		"encrypted.pdf": "[{Otters eat crabs false}] <nil>",
		"password.pdf":  "[] it needs a password; save a copy without one",
	} {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(Pages(t.Context(), data)); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
