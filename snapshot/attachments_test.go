package snapshot_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

func TestAttachmentsOfAnySizeAreWrittenAsPlainJSONAndReadBack(t *testing.T) {
	source := rand.NewChaCha8([32]byte{7})
	random := rand.New(source)
	for range 100 {
		s := snapshot.Start("s")
		for range random.IntN(5) {
			message := &llm.Message{Role: llm.RoleUser, Text: "Look."}
			for range random.IntN(3) {
				data := make([]byte, random.IntN(3000))
				_, _ = source.Read(data) // it never fails
				message.Attachments = append(message.Attachments, llm.Attachment{Name: "a", MediaType: "image/png", Data: data})
			}
			// The same message may stand in several places.
			s.Messages = append(s.Messages, message, message)
			s.Queued = append(s.Queued, message)
		}
		want, err := json.Marshal(s)
		rig.Must(t, err)
		got, err := s.Marshal()
		rig.Must(t, err)
		if !bytes.Equal(got, append(want, '\n')) {
			t.Fatalf("Marshal gave\n%s\nwant\n%s", got, want)
		}
		read, err := snapshot.Parse(got)
		rig.Must(t, err)
		if !reflect.DeepEqual(read, s) {
			t.Fatalf("this was read back as another snapshot, or Marshal changed it:\n%s", got)
		}
	}
}
