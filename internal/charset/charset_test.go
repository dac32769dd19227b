package charset_test

import (
	"testing"

	"github.com/compose/compose/internal/charset"
)

func TestWindowsNamesForEncodings(t *testing.T) {
	for name, water := range map[string]string{"cp932": "\x90\x85", "CP936": "\xcb\xae", "cp949": "\xe2\xa9", "cp950": "\xa4\xf4"} {
		found, err := charset.Lookup(name)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := found.NewDecoder().String(water); got != "水" {
			t.Errorf("%s gives %q", name, got)
		}
	}
}
