package spec_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"math/big"
	"net"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"

	"github.com/compose/compose/spec"
)

// An identifier is an array that reads text, as a UUID is.
type identifier [4]byte

func (id *identifier) UnmarshalText(text []byte) error {
	copy(id[:], text)
	return nil
}

// A priority is a number that reads only words.
type priority int

func (p *priority) UnmarshalJSON(data []byte) error {
	word, err := strconv.Unquote(string(data))
	*p = priority(len(word))
	return err
}

// A point is a struct that reads a list.
type point struct{ X, Y int }

func (p *point) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &[]*int{&p.X, &p.Y}) }

// A checked value reads its plain form, and refuses an empty one.
type checked struct{ Name string }

func (c *checked) UnmarshalJSON(data []byte) error {
	type plain checked
	if err := json.Unmarshal(data, (*plain)(c)); err != nil {
		return err
	}
	if c.Name == "" {
		return errors.New("no name")
	}
	return nil
}

// A wrapper panics when its zero value is written.
type wrapper struct{ *big.Int }

func (w wrapper) MarshalJSON() ([]byte, error) { return []byte(strconv.Itoa(w.BitLen())), nil }

type day struct{ time.Time }

func TestSchemaForFitsWhatATypeReads(t *testing.T) {
	type tagged struct {
		Kind   string           `json:"kind,omitempty" enum:"a,b"`
		Maybe  *string          `json:"maybe,omitempty" enum:"a"`
		Kinds  []string         `json:"kinds,omitempty" enum:"a,b"`
		Size   int              `json:"size,omitempty" enum:"1,2"`
		Small  uint8            `json:"small,omitempty" min:"1" max:"300"`
		Scores map[string]int   `json:"scores,omitempty" max:"5"`
		Price  *decimal.Decimal `json:"price,omitempty" min:"0.5"`
		Level  priority         `json:"level,omitempty" enum:"low,high"`
		Quoted int64            `json:"quoted,omitempty,string"`
	}
	for name, c := range map[string]struct {
		check   func(*testing.T, []string, []string)
		fitting []string
		refused []string
	}{
		"decimal":          {reads[decimal.Decimal], []string{`1.5`, `"-1.50"`}, []string{`{}`, `"x"`, `"1e999999999"`, `null`}},
		"decimal pointer":  {reads[*decimal.Decimal], []string{`1`, `"1"`, `null`}, []string{`{}`}},
		"nullable decimal": {reads[decimal.NullDecimal], []string{`1`, `null`}, []string{`{}`}},
		"big integer":      {reads[*big.Int], []string{`123456789012345678901234567890`, `null`}, []string{`"1"`, `1.5`}},
		"fraction":         {reads[big.Rat], []string{`"1/3"`}, []string{`1`}},
		"array from text":  {reads[[]identifier], []string{`["abcd"]`}, []string{`[[1,2,3,4]]`}},
		"slice from text":  {reads[net.IP], []string{`"127.0.0.1"`}, []string{`[127,0,0,1]`}},
		"struct from text": {reads[map[string]netip.Addr], []string{`{"a":"::1"}`}, []string{`{"a":{}}`}},
		"duration":         {reads[spec.Duration], []string{`"90s"`}, []string{`90`}},
		"embedded time":    {reads[day], []string{`"2020-01-02T03:04:05Z"`}, []string{`{}`}},
		"bytes":            {reads[[]byte], []string{`"aGk="`, `null`}, []string{`[1]`}},
		"raw":              {reads[json.RawMessage], []string{`{"a":[1]}`, `"a"`, `null`}, nil},
		"raw pointer":      {reads[*json.RawMessage], []string{`{"a":[1]}`, `1`}, nil},
		"schema":           {reads[spec.Schema], []string{`{"type":"string"}`, `true`}, nil},
		"number from JSON": {reads[priority], []string{`"low"`}, nil},
		"struct from JSON": {reads[point], []string{`[1,2]`}, nil},
		"no zero value":    {reads[*wrapper], []string{`null`}, nil},
		"tags": {reads[tagged], []string{
			`{"kind":"a","maybe":null,"kinds":["b"],"size":2,"small":255,"scores":{"x":5},"price":0.5,"level":"low","quoted":"7"}`,
		}, []string{
			`{"kind":"c"}`, `{"maybe":"b"}`, `{"kinds":["c"]}`, `{"size":3}`, `{"small":0}`, `{"small":256}`,
			`{"scores":{"x":6}}`, `{"price":0.4}`, `{"price":"0.4"}`, `{"level":"mid"}`, `{"quoted":7}`,
		}},
	} {
		t.Run(name, func(t *testing.T) { c.check(t, c.fitting, c.refused) })
	}
}

// reads checks that the fitting values pass the schema of T and decode into one,
// and that the refused ones do not pass.
func reads[T any](t *testing.T, fitting, refused []string) {
	schema := spec.SchemaFor[T]()
	for _, value := range fitting {
		if err := errors.Join(schema.Validate([]byte(value)), json.Unmarshal([]byte(value), new(T))); err != nil {
			t.Errorf("%s with the schema %s: %v", value, schema, err)
		}
	}
	for _, value := range refused {
		if schema.Validate([]byte(value)) == nil {
			t.Errorf("%s fits the schema %s", value, schema)
		}
	}
}

func TestSchemaForKeepsThePlainFormOfATypeThatReadsIt(t *testing.T) {
	type base struct{ ID uint16 }
	type plain struct {
		base
		At      time.Time  `json:"at" jsonschema:"When."`
		Until   *time.Time `json:"until,omitempty"`
		Wait    time.Duration
		Level   slog.Level
		Ratio   *big.Float
		Hash    [2]byte
		Checked []*checked
		Any     any
		Text    string `min:"1"`
		Foreign int    `min:"1s"`
		Skipped func() `json:"-"`
	}
	inferred, err := jsonschema.For[plain](nil)
	if err != nil {
		t.Fatal(err)
	}
	want, err := json.Marshal(inferred)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(spec.SchemaFor[plain]())); diff != "" {
		t.Error(diff)
	}
}
