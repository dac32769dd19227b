package batch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/spec"
)

var (
	// 2.000 is two with a decimal point, and two thousand with a decimal comma.
	pointOrThousands = lazy.Regexp(`^-?[1-9]\d{0,2}\.\d{3}$`)
	plainDecimal     = lazy.Regexp(`^-?\d+\.\d+$`)
	withDecimalPoint = lazy.Regexp(`^-?([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)?([eE][-+]?\d+)?$`)
	withDecimalComma = lazy.Regexp(`^-?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE][-+]?\d+)?$`)
	// A spreadsheet saves 123456789012 as it shows it: 1.23457E+11.
	rounded = lazy.Regexp(`^-?\d\.\d+E\+\d+$`)
)

type numberKind int

const (
	notNumeric numberKind = iota
	integer
	fractional
)

// numberKindOf finds out whether an input reads text as a number, by giving it some.
func numberKindOf(inputs spec.Inputs, name string) numberKind {
	bound, _ := inputs.Bind(map[string]any{name: "1.0"}) // the value is converted even if it is out of range
	switch bound[name] {
	case json.Number("1"):
		return integer
	case json.Number("1.0"):
		return fractional
	}
	return notNumeric
}

// findDecimalPoints notes the columns in which a cell, such as 1.5, shows that the
// point is the decimal mark. It is needed only if the separator leaves that open.
func (s *source) findDecimalPoints(ctx context.Context) error {
	var open []string
	for name, kind := range s.numeric {
		if kind == fractional && s.decimalMark == "" {
			open = append(open, name)
		}
	}
	return s.each(ctx, func(w *row) bool {
		open = slices.DeleteFunc(open, func(name string) bool {
			cell, _ := w.inputs[name].(string)
			s.pointed[name] = plainDecimal().MatchString(cell) && !pointOrThousands().MatchString(cell)
			return s.pointed[name]
		})
		return len(open) > 0 && mayHaveDecimalCommas(w.separator)
	})
}

// mayHaveDecimalCommas reports whether a record with this separator could come from
// a spreadsheet whose decimal mark is the comma. None of those separates by commas.
func mayHaveDecimalCommas(separator rune) bool {
	isJSON := separator == 0
	return !isJSON && separator != ','
}

// input returns a cell as the value of an input, read with the given decimal mark.
func (s *source) input(name string, cell any, separator rune, mark string) (any, error) {
	kind := s.numeric[name]
	raw, isJSON := cell.(json.RawMessage)
	if kind == notNumeric || isJSON && raw[0] != '"' {
		return cell, nil
	}
	doubtful := kind == integer || mayHaveDecimalCommas(separator) && !s.pointed[name]
	number, err := readNumber(cellText(cell), kind, mark, doubtful)
	if err != nil {
		return nil, fmt.Errorf("the input %q: %w", name, err)
	}
	return number, nil
}

// readNumber returns a cell of a numeric column as JSON spells numbers. The mark
// is the file's decimal mark, or empty if nobody has said. Then a comma is an
// error, and so is a point that may group thousands if that is doubtful. Text that
// is no number is left for the input's schema to refuse.
func readNumber(cell string, kind numberKind, mark string, doubtful bool) (string, error) {
	number := strings.TrimSpace(cell)
	fitsPoint := withDecimalPoint().MatchString(number)
	fitsComma := withDecimalComma().MatchString(number)
	switch {
	case !fitsPoint && !fitsComma:
		return cell, nil
	case mark == "." && fitsPoint:
		number = strings.ReplaceAll(number, ",", "")
	case mark == "," && fitsComma:
		number = strings.NewReplacer(".", "", ",", ".").Replace(number)
	case mark != "":
		return "", fmt.Errorf("%q is no number with the decimal mark %q", cell, mark)
	case !fitsPoint || strings.Contains(number, ",") || doubtful && pointOrThousands().MatchString(number):
		return "", fmt.Errorf("the value of %q depends on the file's decimal mark; name that with --decimal-mark point or --decimal-mark comma", cell)
	}
	if kind == integer && rounded().MatchString(number) {
		return "", fmt.Errorf("%q may have been rounded by a spreadsheet; write all of its digits", cell)
	}
	return number, nil
}
