package text_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/text"
)

func TestANounAgreesWithItsNumber(t *testing.T) {
	got := []string{text.Count(0, "row"), text.Count(1, "try"), text.Count(2, "try"), text.Count(2, "day")}
	rig.Equal(t, got, []string{"0 rows", "1 try", "2 tries", "2 days"})
}
