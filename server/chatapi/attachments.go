package chatapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

var errNotInline = errors.New(`the file must be in the request, as in "data:image/png;base64,…"; this server fetches no URL and keeps no uploads`)

// attachment returns the file in a part. One with no name is named by its number in its message.
func (p *part) attachment(number int) (llm.Attachment, error) {
	var address string
	switch p.Type {
	case "image_url":
		address = p.Image.URL
	case "file":
		address = p.File.Data
		if address != "" && !strings.Contains(address, ":") { // the API also takes bare base64 here
			address = "data:;base64," + address
		}
	default:
		return llm.Attachment{}, fmt.Errorf("a part's type must be text, image_url or file, and not %q", text.Line(p.Type, 80))
	}

	mediaType, data, err := parseDataURL(address)
	if err != nil {
		return llm.Attachment{}, err
	}
	name := p.File.Name
	if mediaType == "" || mediaType == "application/octet-stream" {
		guess := cmp.Or(mime.TypeByExtension(path.Ext(name)), http.DetectContentType(data))
		mediaType, _, _ = strings.Cut(guess, ";")
	}
	file := llm.Attachment{Name: name, MediaType: mediaType, Data: data}
	if name == "" {
		file.Name = fmt.Sprintf("attachment-%d%s", number, extensionOf(file))
	}
	return file, nil
}

func extensionOf(file llm.Attachment) string {
	if file.IsImage() || file.IsPDF() {
		return "." + path.Base(file.MediaType)
	}
	return ""
}

// parseDataURL returns what a data URL holds. Its media type may be empty.
func parseDataURL(address string) (mediaType string, data []byte, err error) {
	scheme, rest, _ := strings.Cut(address, ":")
	header, payload, hasPayload := strings.Cut(rest, ",")
	if !strings.EqualFold(scheme, "data") || !hasPayload {
		return "", nil, errNotInline
	}
	header, isBase64 := strings.CutSuffix(strings.ToLower(header), ";base64")
	mediaType, _, _ = strings.Cut(header, ";")

	payload, err = url.PathUnescape(payload)
	if err != nil {
		return "", nil, fmt.Errorf("the data URL cannot be read: %w", err)
	}
	if !isBase64 {
		return mediaType, []byte(payload), nil
	}
	data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(payload, "=\r\n"))
	if err != nil {
		return "", nil, fmt.Errorf("the file cannot be read: %w", err)
	}
	return mediaType, data, nil
}
