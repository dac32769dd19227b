package blobs_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/blobs"
)

type file struct {
	Data []byte `json:"data"`
}

type document struct {
	Files  []file               `json:"files"`
	Nested map[string]*document `json:"nested"`
	Values map[string]file      `json:"values"`
	Raw    json.RawMessage      `json:"raw"`
	Any    any                  `json:"any"`
	Text   string               `json:"data"`
}

func parse(data []byte) (document, error) {
	var d document
	err := json.Unmarshal(data, &d)
	return d, err
}

// agree fails the test unless Decode gives what encoding/json does. It returns
// how many bytes encoding/json had to read for that.
func agree(t *testing.T, source string) int {
	t.Helper()
	read := 0
	got, gotErr := blobs.Decode([]byte(source), func(data []byte) (document, error) {
		read += len(data)
		return parse(data)
	})
	want, wantErr := parse([]byte(source))
	if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
		t.Fatalf("got the error %v, want %v", gotErr, wantErr)
	}
	if diff := cmp.Diff(want, got, cmp.Comparer(bytes.Equal)); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
	return read
}

var long = base64.StdEncoding.EncodeToString([]byte(strings.Repeat("\xff\xff\xfe picture", 100)))

func TestTheResultIsThatOfPlainDecoding(t *testing.T) {
	tests := []struct {
		name   string
		source string // with @ for a long string of base64
		lifted bool
	}{
		{"attachments", `{"files":[{"data":"@"},{"data":"AAAA"},{"data":"AAAA@"}]}`, true},
		{"a space after the colon", `{"files": [{"data": "@"}]}`, true},
		{"an attachment in a nested document", `{"nested":{"a":{"files":[{"data":"@"}]}}}`, true},
		{"beside data that is no string", `{"raw":{"data":[1]},"files":[{"data":null},{"data":"@"}]}`, true},
		{"in raw JSON", `{"raw":{"data":"@"},"files":[{"data":"@"}]}`, false},
		{"in a value of no fixed type", `{"any":{"data":"@"}}`, false},
		{"in a value that cannot be set", `{"values":{"a":{"data":"@"}}}`, false},
		{"in a text", `{"data":"@"}`, false},
		{"quoted in a text", `{"data":"\"data\":\"@\""}`, false},
		{"a repeated key", `{"files":[{"data":"@","data":"AAAA"}]}`, false},
		{"an escaped slash", `{"files":[{"data":"AAA\/@"}]}`, false},
		{"not base64", `{"files":[{"data":"****@"}]}`, false},
		{"line breaks", "{\"files\":[{\"data\":\"\n\n\n\n@\"}]}", false},
		{"cut short in the string", `{"files":[{"data":"@`, false},
		{"broken after the string", `{"files":[{"data":"@"}}`, false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			read := agree(t, strings.ReplaceAll(test.source, "@", long))
			if lifted := read < len(long); lifted != test.lifted {
				t.Errorf("encoding/json read %d bytes; want the strings lifted out: %t", read, test.lifted)
			}
		})
	}
}

func TestDamagedDocumentsDecodeAsTheyPlainlyWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	whole := strings.Split(`{|"files":|[|{|"data":|"|@|"|}|,|{|"data":|"|@|"|}|]|,|"raw":|{|"data":|"|x|"|}|}`, "|")
	spare := append([]string{"", `\`, " ", "=", "\n"}, whole...)
	for range 2000 {
		pieces := append([]string{}, whole...)
		for range 1 + random.IntN(2) {
			pieces[random.IntN(len(pieces))] = spare[random.IntN(len(spare))]
		}
		agree(t, strings.ReplaceAll(strings.Join(pieces, ""), "@", long))
	}
}

// The decoder of base64 is not the standard library's, and works on blocks.
func TestEveryByteAndLengthDecodesAsItPlainlyWould(t *testing.T) {
	wrap := func(text string) string { return `{"files":[{"data":"` + text + `"}]}` }
	for value := range 256 {
		for _, at := range []int{0, 37, len(long) - 5, len(long) - 1} {
			agree(t, wrap(long[:at]+string([]byte{byte(value)})+long[at+1:]))
		}
	}
	data := make([]byte, 1200)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	for size := 1000; size < len(data); size++ {
		agree(t, wrap(base64.StdEncoding.EncodeToString(data[:size])))
	}
}

// An @ stands for a long string of base64.
func FuzzDecodeAgreesWithEncodingJSON(f *testing.F) {
	f.Add(`{"files":[{"data":"@"},{"data": "AAAA@"}],"nested":{"a":{"files":[{"data":"@"}]}}}`)
	f.Add(`{"raw":{"data":"@"},"any":{"data":"@"},"values":{"a":{"data":"@"}},"data":"\"data\":\"@\""}`)
	f.Fuzz(func(t *testing.T, source string) { agree(t, strings.Replace(source, "@", long, 4)) })
}
