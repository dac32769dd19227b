package wire

import (
	"bytes"
	"encoding/base64"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFilesAreEncodedAsTheBodyIsRead(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{0, 1, 2, 3, 4, 100, 5000} {
		data := make([]byte, size)
		_, _ = random.Read(data)
		encoded := base64.StdEncoding.EncodeToString(data)
		body := &Body{head: []byte("["), Tail: [][]byte{[]byte("]")}, groups: []piece{
			{text: []byte("a" + FileData + "b" + FileData + "c."), files: [][]byte{data, data}},
			{text: []byte("d.")},
			{text: []byte("e" + FileData + "f."), files: [][]byte{data}},
		}}
		body.Mark(1, []byte("!"))
		want := "[a" + encoded + "b" + encoded + "c!d.e" + encoded + "f!]"
		if body.size() != int64(len(want)) {
			t.Errorf("the size is %d, want %d", body.size(), len(want))
		}
		for _, room := range []int{1, 3, 4, 7, 101, 32 << 10} {
			reader, _ := body.open()
			var got bytes.Buffer
			_, err := io.CopyBuffer(struct{ io.Writer }{&got}, reader, make([]byte, room))
			if diff := cmp.Diff(want, got.String()); err != nil || diff != "" {
				t.Errorf("%d bytes, read %d at a time: %v\n%s", size, room, err, diff)
			}
		}
	}
}
