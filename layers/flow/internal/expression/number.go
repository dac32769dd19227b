package expression

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/shopspring/decimal"
)

const (
	maxDigits      = 400 // the longest number, as for all JSON that compose reads
	fractionDigits = 100 // the significant digits that are kept of a number with a fraction
	quotientDigits = 20  // the digits that are kept of a quotient's fraction, if it has no end
)

var (
	errRange    = fmt.Errorf("a number is out of range: it would have more than %d digits", maxDigits)
	errDivision = errors.New("division by zero")
	one         = decimal.NewFromInt(1)
)

func toDecimal(n json.Number) (decimal.Decimal, error) {
	if len(n) > maxDigits {
		return decimal.Zero, errRange
	}
	d, err := decimal.NewFromString(string(n))
	if err != nil {
		return decimal.Zero, fmt.Errorf("%s is not a number", show(string(n)))
	}
	if d.Exponent() > maxDigits || d.Exponent() < -2*maxDigits {
		return decimal.Zero, errRange
	}
	return d, nil
}

// fromDecimal writes a number with no exponent and no zeros after its fraction.
func fromDecimal(d decimal.Decimal) (json.Number, error) {
	written := d.String()
	if len(written) > maxDigits {
		return "", errRange
	}
	return json.Number(written), nil
}

func fromInt[N ~int | ~int64](i N) json.Number { return json.Number(strconv.FormatInt(int64(i), 10)) }

// fromFloat is for the results that have no exact decimal form: roots and logarithms.
func fromFloat(f float64) (json.Number, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return "", errors.New("the result is not a finite number")
	}
	return fromDecimal(decimal.NewFromFloat(f))
}

// normalize gives numbers that are equal the same text.
func normalize(n json.Number) (json.Number, error) {
	if i, err := strconv.Atoi(string(n)); err == nil {
		return fromInt(i), nil
	}
	d, err := toDecimal(n)
	if err != nil {
		return "", err
	}
	return fromDecimal(d)
}

// toInt converts a whole number, such as an index or a count.
func toInt(n json.Number) (int, error) {
	if i, err := strconv.Atoi(string(n)); err == nil {
		return i, nil
	}
	d, err := toDecimal(n)
	if err != nil {
		return 0, err
	}
	if !d.IsInteger() {
		return 0, fmt.Errorf("%s is not a whole number", show(n))
	}
	i, err := strconv.Atoi(d.String())
	if err != nil {
		return 0, fmt.Errorf("%s is too large here", show(n))
	}
	return i, nil
}

// toCount converts a whole number that must not be negative.
func toCount(n json.Number) (int, error) {
	i, err := toInt(n)
	if i < 0 {
		return 0, fmt.Errorf("the count %d is negative", i)
	}
	return i, err
}

func compareNumbers(a, b json.Number) (int, error) {
	i, errA := strconv.ParseInt(string(a), 10, 64)
	j, errB := strconv.ParseInt(string(b), 10, 64)
	if errA == nil && errB == nil {
		return cmp.Compare(i, j), nil
	}
	x, errA := toDecimal(a)
	y, errB := toDecimal(b)
	return x.Cmp(y), cmp.Or(errA, errB)
}

// An arithmetic is an operation on two numbers.
type arithmetic func(a, b decimal.Decimal) (decimal.Decimal, error)

func (operation arithmetic) apply(a, b json.Number) (json.Number, error) {
	x, errA := toDecimal(a)
	y, errB := toDecimal(b)
	if err := cmp.Or(errA, errB); err != nil {
		return "", err
	}
	result, err := operation(x, y)
	if err != nil {
		return "", err
	}
	return fromDecimal(result)
}

func add(a, b decimal.Decimal) (decimal.Decimal, error)      { return a.Add(b), nil }
func subtract(a, b decimal.Decimal) (decimal.Decimal, error) { return a.Sub(b), nil }
func multiply(a, b decimal.Decimal) (decimal.Decimal, error) { return shorten(a.Mul(b)), nil }

// shorten rounds a long fraction, so that repeated products stay in range. It
// never rounds the whole part.
func shorten(d decimal.Decimal) decimal.Decimal {
	places := max(fractionDigits-magnitude(d), 0)
	if places >= -d.Exponent() {
		return d
	}
	return d.Round(places)
}

// magnitude is the number of digits before the point, or minus that of the
// zeros after it.
func magnitude(d decimal.Decimal) int32 {
	digits := len(d.Abs().Coefficient().String())
	return int32(digits) + d.Exponent()
}

func divide(a, b decimal.Decimal) (decimal.Decimal, error) {
	if b.IsZero() {
		return decimal.Zero, errDivision
	}
	zeros := max(magnitude(b)-magnitude(a)-1, 0)
	quotient, rest := a.QuoRem(b, zeros+fractionDigits)
	if rest.IsZero() {
		return quotient, nil
	}
	return quotient.Round(max(-magnitude(quotient), 0) + quotientDigits), nil
}

func remainder(a, b decimal.Decimal) (decimal.Decimal, error) {
	if b.IsZero() {
		return decimal.Zero, errDivision
	}
	return a.Mod(b), nil
}

func power(base, exponent decimal.Decimal) (decimal.Decimal, error) {
	if !exponent.IsInteger() {
		result, err := fromFloat(math.Pow(base.InexactFloat64(), exponent.InexactFloat64()))
		if err != nil {
			return decimal.Zero, err
		}
		return toDecimal(result)
	}

	// Square and multiply, stopping as soon as the result is out of range.
	bits := exponent.Abs().BigInt()
	if bits.BitLen() > 32 {
		return decimal.Zero, errors.New("the exponent is too large")
	}
	result := one
	for i := bits.BitLen() - 1; i >= 0; i-- {
		result = result.Mul(result)
		if bits.Bit(i) == 1 {
			result = result.Mul(base)
		}
		if result.IsZero() {
			break
		}
		result = shorten(result)
		if size := magnitude(result); size > maxDigits || size < -maxDigits {
			return decimal.Zero, errRange
		}
	}
	if exponent.IsNegative() {
		return divide(one, result)
	}
	return result, nil
}
