package secret

import (
	"slices"
	"strings"

	"github.com/compose/compose/internal/lazy"
)

var credentialWords = strings.Fields(`
	key apikey accesskey secretkey privatekey token apitoken accesstoken authtoken secret secrets clientsecret
	password passwd pwd pass passphrase passcode pgpassword auth authorization authentication oauth bearer jwt pat
	credential credentials creds cookie cookies signature sig hmac pem pin otp totp`)

// placeWords end the name of something that says where a credential is used, as in AUTH_HOST.
var placeWords = strings.Fields("url uri host hostname endpoint address server region")

// keyedThings have keys that identify them and unlock nothing, as in PROJECT_KEY.
var keyedThings = strings.Fields("project issue object partition routing")

// These two find the words of X-Api-Key, API_KEY2, apiKey and APIKey.
var (
	wordStart = lazy.Regexp(`[A-Z][a-z]`)
	nameWord  = lazy.Regexp(`[A-Z][a-z]+|[A-Z]+|[a-z]+`)
)

// NamesCredential reports whether a name, such as that of a variable or a
// header, plainly says that its value is a credential. Only whole words count.
func NamesCredential(name string) bool {
	if name == "PWD" { // the working directory
		return false
	}
	words := nameWord().FindAllString(wordStart().ReplaceAllString(name, " $0"), -1)
	found := false
	previous := ""
	for _, word := range words {
		word = strings.ToLower(word)
		identifies := word == "key" && slices.Contains(keyedThings, previous)
		if slices.Contains(credentialWords, word) && !identifies {
			found = true
		}
		previous = word
	}
	return found && !slices.Contains(placeWords, previous)
}

var (
	userinfo = lazy.Regexp(`://[^/?\s]*@`)
	// A setting ends at one of these, in a URL's query or a connection string.
	setting     = lazy.Regexp(`[^?&;\s]+`)
	settingName = lazy.Regexp(`^[\w.-]+=`)
)

// StripCredentials removes from a text each URL's userinfo, and the value of
// each name=value whose name says that it is a credential.
func StripCredentials(text string) string {
	text = userinfo().ReplaceAllString(text, "://")
	return setting().ReplaceAllStringFunc(text, func(pair string) string {
		name := settingName().FindString(pair)
		if NamesCredential(name) {
			return name
		}
		return pair
	})
}
