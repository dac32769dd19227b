// Package tiktoken counts tokens with OpenAI's vocabularies, offline.
//
// Importing it adds 7 MB to a program. A vocabulary is read when it is first
// needed, and kept.
package tiktoken

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/pkoukk/tiktoken-go"
	offline "github.com/pkoukk/tiktoken-go-loader"
)

// The library's time is quadratic in the length of a word or a run of spaces,
// so it is given no more bytes than this at once.
const maxPiece = 256

var (
	cl100k = vocabulary(tiktoken.MODEL_CL100K_BASE)
	o200k  = vocabulary(tiktoken.MODEL_O200K_BASE)

	// The library's own loader downloads.
	goOffline = sync.OnceFunc(func() { tiktoken.SetBpeLoader(offline.NewOfflineLoader()) })
)

func vocabulary(name string) func() *memo {
	return sync.OnceValue(func() *memo {
		goOffline()
		encoding, err := tiktoken.GetEncoding(name)
		if err != nil {
			panic("tiktoken: the embedded vocabulary is damaged: " + err.Error())
		}
		return newMemo(encoding)
	})
}

// Count returns the tokens that text has for a model. For a model that is not
// OpenAI's it errs on the high side: a tenth more than cl100k_base counts, and
// at least one token for four bytes. Special tokens count as plain text.
func Count(model, text string) int {
	if text == "" {
		return 0
	}
	name := strings.ToLower(model[strings.LastIndex(model, "/")+1:])
	switch {
	case name == "gpt-4" || hasPrefix(name, "gpt-4-", "gpt-3"):
		return count(cl100k(), text)
	case hasPrefix(name, "gpt-", "chatgpt-", "o1", "o3", "o4"):
		return count(o200k(), text)
	}
	n := count(cl100k(), text)
	return min(max(n+n/10, (len(text)+3)/4), len(text))
}

func hasPrefix(name string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

func count(counts *memo, text string) int {
	n := 0
	for text != "" {
		end := pieceEnd(text)
		n += counts.count(text[:end])
		text = text[end:]
	}
	return n
}

// pieceEnd prefers the end of a word, where a cut does not change the count.
func pieceEnd(text string) int {
	if len(text) <= maxPiece {
		return len(text)
	}
	for end := maxPiece; end > maxPiece/2; end-- {
		if text[end] == ' ' && text[end-1] > ' ' {
			return end
		}
	}
	end := maxPiece
	for end > maxPiece-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}
