package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
)

var (
	errNoToken    = errors.New(`a principal needs "token_env" or "token_sha256"`)
	errBothTokens = errors.New(`a principal has "token_env" or "token_sha256", not both`)
)

// NewToken returns a random token, and its hash for "token_sha256".
func NewToken() (token, hash string) {
	// With the hyphen it is no variable's name, so a token that is pasted as token_env is not shown in an error.
	token = "compose-" + rand.Text()
	digest := sha256.Sum256([]byte(token))
	return token, hex.EncodeToString(digest[:])
}

func digestOfVariable(name string) (digest [sha256.Size]byte, err error) {
	if !text.IsVariable(name) {
		return digest, errors.New("expected the name of an environment variable, such as WEB_TOKEN, and not its value")
	}
	token := strings.TrimSpace(os.Getenv(name))
	if token == "" {
		return digest, fmt.Errorf("the variable %s is unset or empty", name)
	}
	if secret.TooShort(token) {
		return digest, fmt.Errorf("the token in %s is too short; it needs at least 8 characters", name)
	}
	return sha256.Sum256([]byte(token)), nil
}

func parseDigest(written string) (digest [sha256.Size]byte, err error) {
	decoded, err := hex.DecodeString(strings.TrimSpace(written))
	if err != nil || len(decoded) != sha256.Size {
		return digest, errors.New("expected the SHA-256 of a token, as 64 hexadecimal digits")
	}
	copy(digest[:], decoded)
	if digest == sha256.Sum256(nil) {
		return digest, errors.New("this is the SHA-256 of an empty text, which would let in every request with no token")
	}
	return digest, nil
}
