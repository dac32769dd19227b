package schema

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/compose/compose/internal/lazy"
)

// ratOf returns the exact value of a number that came from [Decode].
func ratOf(number json.Number) *big.Rat {
	value, _ := new(big.Rat).SetString(string(number))
	return value
}

// numberOf writes a value that came from ratOf, with no exponent or idle zeros.
func numberOf(value *big.Rat) json.Number {
	decimals, _ := value.FloatPrec()
	return json.Number(value.FloatString(decimals))
}

// roundings lists the other numbers that a tool may make of a fraction: the
// nearest float64, and the whole numbers on both sides if it wants an integer.
func roundings(number json.Number, wanted []string) []any {
	if !strings.ContainsAny(string(number), ".eE") {
		return nil
	}
	value := ratOf(number)
	if value.IsInt() {
		return nil
	}
	var values []any
	nearest := nearestFloat(string(number))
	if !equal(nearest, number) {
		values = append(values, nearest)
	}
	if slices.Contains(wanted, "integer") {
		floor := new(big.Int).Div(value.Num(), value.Denom())
		ceiling := new(big.Int).Add(floor, big.NewInt(1))
		values = append(values, json.Number(floor.String()), json.Number(ceiling.String()))
	}
	return values
}

// infinity is as large as any number that a schema can be expected to name.
const infinity = "1e400"

// nearestFloat reads a decimal numeral of any length as a float64 does.
func nearestFloat(numeral string) json.Number {
	value, _ := strconv.ParseFloat(numeral, 64) // out of range it is infinite
	switch {
	case math.IsInf(value, 1):
		return infinity
	case math.IsInf(value, -1):
		return "-" + infinity
	}
	return json.Number(strconv.FormatFloat(value, 'g', -1, 64))
}

// quantity captures the numeral of a text such as "-2.5e3" or "5000eur".
var quantity = lazy.Regexp(`^([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)[\pL%]*$`)

// numbersIn lists the numbers that a lenient parser may read in a text: with a
// sign, separators, a currency or a unit, in another base or another script.
func numbersIn(text string) []json.Number {
	text = strings.Map(plainNumeral, text)
	switch strings.TrimLeft(text, "+-") {
	case "inf", "infinity", "nan": // NaN passes a tool's own bounds on both sides
		return []json.Number{infinity, "-" + infinity}
	}
	var numbers []json.Number
	if len(text) <= maxNumberSize {
		// Base 0 reads 0x10, 0b10 and the octal 010.
		if whole, ok := new(big.Int).SetString(text, 0); ok {
			numbers = append(numbers, json.Number(whole.String()))
		}
	}
	spellings := []string{
		strings.ReplaceAll(text, ",", ""),                    // 1,000.5
		strings.NewReplacer(".", "", ",", ".").Replace(text), // 1.000,5
	}
	if !strings.Contains(text, ",") {
		spellings = spellings[:1]
	}
	for _, spelling := range spellings {
		match := quantity().FindStringSubmatch(spelling)
		if match == nil {
			continue
		}
		numeral := match[1]
		if checkNumber(numeral) == nil {
			numbers = append(numbers, numberOf(ratOf(json.Number(numeral))))
		} else {
			numbers = append(numbers, nearestFloat(numeral))
		}
	}
	return numbers
}

// plainNumeral is the mapping that drops what parsers skip in a numeral, and
// writes the rest in lower case with ASCII digits.
func plainNumeral(r rune) rune {
	switch {
	case r == '_' || r == '\'' || unicode.IsSpace(r) || unicode.In(r, unicode.Sc, unicode.Cf):
		return -1
	case r == '−':
		return '-'
	case r > unicode.MaxASCII && unicode.IsDigit(r):
		// Unicode keeps the digits of each script in a run of ten, from zero.
		zero := r
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return '0' + (r-zero)%10
	}
	return unicode.ToLower(r)
}
