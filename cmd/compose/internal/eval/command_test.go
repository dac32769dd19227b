package eval

import (
	"os"
	"testing"
)

func TestAScorerChangesWithTheFilesThatItReadsAndNotWithThoseThatItWrites(t *testing.T) {
	t.Chdir(t.TempDir())
	const command = `python3 "my scorer.py" <words.txt >>out.log 2> errors.log`
	for file, changes := range map[string]bool{"my scorer.py": true, "words.txt": true, "out.log": false, "errors.log": false} {
		before := commandDigest(command)
		if err := os.WriteFile(file, []byte("new"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := commandDigest(command) != before; got != changes {
			t.Errorf("%s: changed is %v", file, got)
		}
	}
}

func TestMarksAreKeptAfterALineThatACrashHasTorn(t *testing.T) {
	path := t.TempDir() + "/marks.jsonl"
	if err := os.WriteFile(path, []byte(`{"input_digest":"a","outcome":"fail"}`+"\n"+`{"input_digest":"b","outc`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, want := range []int{1, 2} {
		kept, err := openKeptMarks(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := kept.add("c", mark{Outcome: pass}); err != nil || len(kept.earlier) != want {
			t.Errorf("got %v and %v, want %d marks", kept.earlier, err, want)
		}
		kept.close()
	}
}
