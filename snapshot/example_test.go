package snapshot_test

import (
	"fmt"
	"log"

	"github.com/compose/compose/snapshot"
)

func Example() {
	data, err := snapshot.Start("release-2.4").Marshal()
	if err != nil {
		log.Fatal(err)
	}
	s, err := snapshot.Parse(data)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Session, s.Status, s.Revision)

	_, err = snapshot.Parse(data[:len(data)/2])
	fmt.Println(err)
	// Output:
	// release-2.4 new 0
	// the snapshot is cut short
}
