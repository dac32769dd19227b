package batch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func echo(req *llmtest.Request) llmtest.Reply {
	return llmtest.Reply{Text: req.System + " " + req.Last().Text, Usage: &llm.Usage{InputTokens: 1_000_000}}
}

// options describe a batch of which each answer costs 1.
func options(t *testing.T, rows string, answer func(*llmtest.Request) llmtest.Reply) Options {
	file, err := spec.LoadFS(fstest.MapFS{"shop.yaml": {Data: fmt.Appendf(nil, `
inputs: {unit_count: {type: integer}, shop: {type: string, default: main}}
layers:
  - {type: prompt, config: {system: "${inputs.unit_count} ${inputs.shop}"}}
  - {type: model, config: {provider: openai, model: m, base_url: %q, retries: 0, price: {input: 1, output: 0}}}
`, llmtest.ServeFunc(t, answer).URL)}}, "shop.yaml")
	check(t, err)
	plan, err := compositor.Resolve(file, layers.Builtin())
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "rows"), []byte(rows), 0o600))
	return Options{Plan: plan, Host: session.New(nil), NoStore: true, Rows: filepath.Join(dir, "rows"), Out: filepath.Join(dir, "out"), Concurrency: 1}
}

func stored(t *testing.T, o Options) Options {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store"))
	check(t, err)
	t.Cleanup(func() { store.Close() })
	o.Host, o.NoStore = session.New(store), false
	return o
}

func run(ctx context.Context, o Options) (Progress, error) {
	b, err := Open(ctx, o)
	if err != nil {
		return Progress{}, err
	}
	defer b.Close()
	err = b.Run(ctx)
	return b.Progress(), err
}

func results(t *testing.T, o Options) (got []string) {
	data, err := os.ReadFile(o.Out)
	check(t, err)
	for line := range strings.Lines(string(data)) {
		got = append(got, gjson.Get(line, "id").String()+": "+gjson.Get(line, "output").Str)
	}
	return slices.Sorted(slices.Values(got))
}

func TestRowsReadAsPeopleSaveThem(t *testing.T) {
	const clean = "id,unit_count,shop,prompt\n1,3,,\"Café, \"\"two\"\"\nlines\"\n2,4,north,Tea; hot\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(
		"id\tunit_count\tshop\tprompt\r\n1\t3\t\t\"Café, \"\"two\"\"\r\nlines\"\r\n2\t4\tnorth\tTea; hot\r\n")
	for name, rows := range map[string]string{
		"clean":        clean,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old Mac":      strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16, tabs": wide,
		"titles":       "Orders of 5\" \"disks\n\nPrompt,,,\n,,,\n" + clean + ",,,\n\n",
		"joined":       strings.Replace(clean, "\n2,", "\nid,unit_count,shop,prompt\n2,", 1),
		"semicolons":   "sep=;\n ID ;Unit Count;SHOP;Prompt;;\n1; 3 ;;\"Café, \"\"two\"\"\nlines\";;\n;;;;;\n2;4;north;\"Tea; hot\"",
		"no ids":       "prompt,unitCount,shop\n\"Café, \"\"two\"\"\nlines\",3,\n\nTea; hot,4,north\n",
		"JSON Lines":   `{"id":1,"unit_count":3,"shop":null,"prompt":"Café, \"two\"\nlines"}` + "\n\n" + `{"ID":"2","unit_count":"4","shop":"north","prompt":"Tea; hot"}`,
	} {
		t.Run(name, func(t *testing.T) {
			o := options(t, rows, echo)
			_, err := run(t.Context(), o)
			check(t, err)
			if diff := cmp.Diff([]string{"1: 3 main Café, \"two\"\nlines", "2: 4 north Tea; hot"}, results(t, o)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWrongRowsAreRefusedWithTheirCause(t *testing.T) {
	const header = "id,unit_count,prompt\n"
	for rows, want := range map[string]string{
		"":                                              "is empty",
		header:                                          "has no rows",
		"PK\x03\x04\x00\x00":                            "save the sheet as CSV",
		"[\n {\"id\": 1}]":                              "is a JSON array",
		"id;count;prompt\n1;2;Hi":                       `has no column "unit_count"; its columns are: count, id, prompt`,
		"unit_count,text\n1,Hi\n2,Ho":                   "name one with --prompt-column. Its columns are: text, unit_count",
		"unit_count,Unit count\n1,2":                    "which are one name",
		header + "1,2,Hi\n2,3,caf\xe9":                  "is not UTF-8 (byte 0xE9 on line 3",
		"Title\n" + header + "1,2,\"Hi\n2,3,x":          "rows:3: a quote is not closed",
		header + "1,2,Hi, you":                          "rows:2: the header has 3 cells and this row 4",
		header + "1,2,Hi\nTotal: 1":                     "rows:3: the header has 3 cells and this row 1",
		header + ",2,Hi":                                `rows:2: its "id" is empty`,
		header + "1,2, ":                                `rows:2: its "prompt" is empty`,
		header + "1,,Hi":                                `rows:2: the input "unit_count" is required`,
		header + strings.Repeat("1,x,Hi\n", 25):         "and 5 more",
		`{"unit_count":1,"prompt":"Hi"}` + "\n{\"unit":  "rows:2: a line is one whole JSON object",
		"# Orders\n" + `{"unit_count":1,"prompt":"Hi"}`: "rows:1: a line is one whole JSON object",
		`{"unit_count":1,"prompt":"Hi"}` + "\n" + `{"id":7,"unit_count":1,"prompt":"Hi"}`: `has no "id" on line 1`,
		`{"id":[],"unit_count":1,"prompt":"Hi"}`:                                          "an id is text or a number",
	} {
		o := options(t, rows, echo)
		_, err := run(t.Context(), o)
		if _, missing := os.Stat(o.Out); err == nil || missing == nil || !strings.Contains(err.Error(), want) || runner.AsError(err).Code != runner.CodeInvalidRequest {
			t.Errorf("%q: got %v, want %s", rows, err, want)
		}
	}
}

func numbered(n int) string { return "unit_count,prompt\n" + strings.Repeat("1,Hi\n", n) }

func TestLinesThatACrashToreComeBackFromTheStore(t *testing.T) {
	var asked atomic.Int32
	o := stored(t, options(t, numbered(2), func(req *llmtest.Request) llmtest.Reply {
		asked.Add(1)
		return echo(req)
	}))
	_, err := run(t.Context(), o)
	check(t, err)
	whole, err := os.ReadFile(o.Out)
	check(t, err)
	for _, cut := range []int{0, 3, 40, len(whole) / 2, len(whole)/2 + 9, len(whole) - 1} {
		check(t, os.WriteFile(o.Out, whole[:cut], 0o600))
		p, err := run(t.Context(), o)
		check(t, err)
		if got, _ := os.ReadFile(o.Out); string(got) != string(whole) || asked.Load() != 2 || p.Usage.Cost.IntPart() != 2 {
			t.Errorf("cut at %d: %d calls, cost %s, output\n%s", cut, asked.Load(), p.Usage.Cost, got)
		}
	}
}

func TestMaxCostCoversEarlierCommands(t *testing.T) {
	o := stored(t, options(t, numbered(6), echo))
	for _, limit := range []int64{2, 2, 5} {
		o.MaxCost = new(decimal.NewFromInt(limit))
		if p, err := run(t.Context(), o); err == nil || p.Succeeded != int(limit) || p.Usage.Cost.IntPart() != limit {
			t.Fatalf("with %d: %+v, %v", limit, p, err)
		}
	}
}

func TestARowOutlastsARateLimit(t *testing.T) {
	var asked atomic.Int32
	o := stored(t, options(t, numbered(4), func(req *llmtest.Request) llmtest.Reply {
		if asked.Add(1) <= 2 {
			return llmtest.Reply{Status: 429, Error: "Rate limit reached", RetryAfter: 20 * time.Millisecond}
		}
		return echo(req)
	}))
	o.Concurrency = 4
	if p, err := run(t.Context(), o); err != nil || p.Succeeded != 4 || asked.Load() != 6 {
		t.Errorf("%+v, %v, after %d calls", p, err, asked.Load())
	}
}

func TestOneBatchWritesAnOutput(t *testing.T) {
	o := options(t, numbered(1), echo)
	first, err := Open(t.Context(), o)
	check(t, err)
	defer first.Close()
	if _, err := Open(t.Context(), o); err == nil || runner.AsError(err).Code != runner.CodeConflict {
		t.Errorf("got %v", err)
	}
}

func TestARateLimitHoldsEveryRowAndHalvesThePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, halt, began := newPace(8), make(chan struct{}), time.Now()
		defer close(halt)
		p.slow(time.Minute)
		p.slow(time.Second) // of a call that was in flight too
		var entered atomic.Int32
		go func() {
			for p.enter(halt) {
				entered.Add(1)
			}
		}()
		expect := func(want int32) {
			t.Helper()
			if synctest.Wait(); entered.Load() != want {
				t.Errorf("%d rows run after %s, want %d", entered.Load(), time.Since(began), want)
			}
		}
		time.Sleep(59 * time.Second)
		expect(0)
		time.Sleep(time.Second)
		expect(4)
		for range 4 {
			p.quicken()
		}
		expect(5)
	})
}
