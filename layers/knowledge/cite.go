package knowledge

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// maxSpan is the widest range, as in [2-4], that stands for the numbers within it.
const maxSpan = 20

var (
	code     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?s)```.*?```|`[^`\n]*`") })
	citation = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[\[【［]\s*\^?(\d{1,9}(?:\s*[-–,;，、]\s*\^?\d{1,9})*)\s*(?:†[^\]】\n]{0,80})?[\]】］]`)
	})
	span = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\d+)(?:\s*[-–]\s*(\d+))?`) })
)

// cited lists the numbers that an output cites, each once, as they first
// appear. Only the text in it counts, and not the code in that text: neither
// the JSON [1, 2] nor `items[0]` is a citation.
func cited(output json.RawMessage) []int {
	var numbers []int
	seen := map[int]bool{}
	tokens := json.NewDecoder(bytes.NewReader(output))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		prose, _ := token.(string)
		if !strings.ContainsAny(prose, "[【［") {
			continue
		}
		for _, match := range citation().FindAllStringSubmatch(code().ReplaceAllString(prose, " "), -1) {
			for _, number := range expand(match[1]) {
				if !seen[number] {
					numbers = append(numbers, number)
					seen[number] = true
				}
			}
		}
	}
	return numbers
}

// expand reads a list such as "1, 3-5".
func expand(list string) []int {
	var numbers []int
	for _, match := range span().FindAllStringSubmatch(list, -1) {
		from, _ := strconv.Atoi(match[1])
		numbers = append(numbers, from)
		if to, err := strconv.Atoi(match[2]); err == nil {
			for n := from + 1; n < to && to-from <= maxSpan; n++ {
				numbers = append(numbers, n)
			}
			numbers = append(numbers, to)
		}
	}
	return numbers
}
