package office

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/xuri/nfp"
)

// A numberFormat says how a cell's number is shown. The zero value is "General".
//
// It keeps what gives a number its meaning: a percent sign, a currency or unit, leading
// zeros and decimals. It does not group thousands, and it writes dates as ISO 8601
// does, since either would be read differently from one country to the next.
type numberFormat struct {
	hasDate, hasTime bool
	isDuration       bool

	prefix, suffix           string
	isOnlyPositive           bool // those two are not for negative numbers, as in +0;-0
	isFixed                  bool // it has the following
	isPercent                bool
	minDigits                int // before the point
	minDecimals, maxDecimals int
}

// readFormats returns the number format of each style.
func readFormats(a *archive, part string) []numberFormat {
	custom := map[int]numberFormat{}
	var formats []numberFormat
	a.each(part, func(list *node) {
		for _, n := range list.children {
			id := n.intAttr("numFmtId", 0)
			if list.name == "numFmts" {
				custom[id] = parseFormat(n.attr("formatCode"))
			} else if format, isCustom := custom[id]; isCustom {
				formats = append(formats, format)
			} else {
				formats = append(formats, parseFormat(builtInFormat(id)))
			}
		}
	}, "numFmts", "cellXfs")
	return formats
}

// builtInFormat returns a code that reads like the one which a file only gives the id of.
func builtInFormat(id int) string {
	switch id {
	case 1, 3, 5, 6, 37, 38, 41, 42:
		return "0"
	case 2, 4, 7, 8, 39, 40, 43, 44:
		return "0.00"
	case 9:
		return "0%"
	case 10:
		return "0.00%"
	case 14, 15, 16, 17, 27, 28, 29, 30, 31, 34, 35, 36, 50, 51, 52, 53, 54, 55, 56, 57, 58:
		return "yyyy-mm-dd"
	case 18, 19, 20, 21, 32, 33, 45:
		return "h:mm"
	case 47:
		return "mm:ss.0"
	case 22:
		return "yyyy-mm-dd h:mm"
	case 46:
		return "[h]:mm"
	}
	return ""
}

// parseFormat reads a code such as `#,##0.00 "kg"`. Of its sections, the one for
// positive numbers serves for all, but for any text that the negative one lacks.
func parseFormat(code string) (f numberFormat) {
	const maxCode = 255 // Excel's limit
	parser := nfp.NumberFormatParser()
	sections := parser.Parse(code[:min(len(code), maxCode)])
	if len(sections) == 0 {
		return f
	}
	tokens := sections[0].Items
	hasDigits := false
	inDecimals := false
	for i, token := range tokens {
		switch token.TType {
		case nfp.TokenTypeExponential, nfp.TokenTypeFraction, nfp.TokenTypeCondition:
			return numberFormat{}
		case nfp.TokenTypeElapsedDateTimes:
			f.isDuration = true
		case nfp.TokenTypeDateTimes:
			letters := strings.ToLower(token.TValue)
			f.hasTime = f.hasTime || strings.ContainsAny(letters, "hs")
			f.hasDate = f.hasDate || strings.ContainsAny(letters, "yde") || strings.HasPrefix(letters, "mmm")
		case nfp.TokenTypePercent:
			f.isPercent = true
		case nfp.TokenTypeDecimalPoint:
			inDecimals = true
		case nfp.TokenTypeGeneral:
			hasDigits = true
		case nfp.TokenTypeZeroPlaceHolder, nfp.TokenTypeHashPlaceHolder, nfp.TokenTypeDigitalPlaceHolder:
			hasDigits = true
			f.addDigits(token.TValue, inDecimals)
		case nfp.TokenTypeThousandsSeparator:
			if !slices.ContainsFunc(tokens[i:], isDigits) { // it shows thousands or millions, with a unit to match
				return numberFormat{}
			}
		case nfp.TokenTypeLiteral, nfp.TokenTypeCurrencyLanguage:
			if hasDigits {
				f.suffix += literal(token)
			} else {
				f.prefix += literal(token)
			}
		}
	}
	f.isOnlyPositive = len(sections) > 1 && unitOf(sections[1].Items) != unitOf(tokens)
	isScaled := strings.HasPrefix(f.suffix, ",")
	if !f.hasDate && !f.hasTime && !f.isDuration && (!hasDigits || isScaled) {
		return numberFormat{}
	}
	return f
}

// unitOf returns the text in a section, without the usual marks of a negative number.
func unitOf(tokens []nfp.Token) string {
	unit := ""
	for _, token := range tokens {
		unit += strings.Trim(literal(token), "-() ")
	}
	return unit
}

func isDigits(token nfp.Token) bool { return strings.HasSuffix(token.TType, "PlaceHolder") }

func (f *numberFormat) addDigits(placeholders string, inDecimals bool) {
	f.isFixed = true
	if inDecimals {
		f.minDecimals += strings.Count(placeholders, "0")
		f.maxDecimals += len(placeholders)
		return
	}
	f.minDigits += strings.Count(placeholders, "0")
	if f.suffix != "" { // the digits are in groups, as in a telephone number
		f.prefix = ""
		f.suffix = ""
	}
}

func literal(token nfp.Token) string {
	if token.TType == nfp.TokenTypeLiteral {
		return token.TValue
	}
	for _, part := range token.Parts {
		if part.Token.TType == nfp.TokenSubTypeCurrencyString {
			return part.Token.TValue
		}
	}
	return ""
}

// show returns a saved number in the format.
func (f numberFormat) show(saved string, from1904 bool) string {
	const lastDay = 2958465 // of the year 9999
	value, err := strconv.ParseFloat(strings.TrimSpace(saved), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return saved
	}
	// Excel keeps 15 digits, and what follows them is the noise of binary fractions.
	rounded := strconv.FormatFloat(value, 'g', 15, 64)
	number, _ := decimal.NewFromString(rounded) // it was just written
	size := math.Abs(value)
	switch {
	case f.isDuration && size <= lastDay:
		return f.showDuration(value)
	case (f.hasDate || f.hasTime) && value >= 0 && value <= lastDay:
		return f.showDate(value, from1904)
	case size >= 1e21 || size < 1e-21 && size > 0:
		return rounded
	case f.hasDate, f.hasTime, f.isDuration:
		return number.String()
	}
	return f.showNumber(number)
}

func (f numberFormat) showNumber(number decimal.Decimal) string {
	percent := ""
	if f.isPercent {
		number = number.Shift(2)
		percent = "%"
	}
	if f.isFixed {
		number = number.Round(int32(f.maxDecimals))
	}
	whole, decimals, _ := strings.Cut(number.Abs().String(), ".")
	digits := strings.Repeat("0", max(0, f.minDigits-len(whole))) + whole
	decimals += strings.Repeat("0", max(0, f.minDecimals-len(decimals)))
	if decimals != "" {
		digits += "." + decimals
	}
	if number.IsNegative() && f.isOnlyPositive {
		return "-" + digits + percent
	}
	shown := strings.TrimSpace(f.prefix + digits + percent + f.suffix)
	if number.IsNegative() {
		return "-" + shown
	}
	return shown
}

const secondsADay = 24 * 60 * 60

func (f numberFormat) showDate(days float64, from1904 bool) string {
	start := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if from1904 {
		start = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 60 { // Excel counts a 29 February 1900, which never was
		start = start.AddDate(0, 0, 1)
	}
	seconds, fraction := f.secondsOf(days)
	moment := time.Unix(start.Unix()+seconds, 0).UTC()
	clock := strings.TrimSuffix(moment.Format(time.TimeOnly)+fraction, ":00")
	switch {
	case !f.hasTime:
		return moment.Format(time.DateOnly)
	case !f.hasDate:
		return clock
	}
	return moment.Format(time.DateOnly) + " " + clock
}

// secondsOf returns a number of days in seconds, and the decimals that the format has, such as ".45".
func (f numberFormat) secondsOf(days float64) (seconds int64, fraction string) {
	decimals := min(f.maxDecimals, 3) // Excel's most
	if decimals == 0 {
		return int64(math.Round(days * secondsADay)), ""
	}
	perSecond := int64(math.Pow10(decimals))
	ticks := int64(math.Round(days * secondsADay * float64(perSecond)))
	return ticks / perSecond, fmt.Sprintf(".%0*d", decimals, ticks%perSecond)
}

func (f numberFormat) showDuration(days float64) string {
	seconds, fraction := f.secondsOf(math.Abs(days))
	shown := fmt.Sprintf("%d:%02d:%02d%s", seconds/3600, seconds/60%60, seconds%60, fraction)
	if days < 0 {
		return "-" + shown
	}
	return shown
}
