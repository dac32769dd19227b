package wire

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/compose/compose/internal/refused"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/picture"
)

// Limits on an image where no smaller ones are known.
const (
	defaultSide  = 8000
	defaultBytes = 15_000_000 // 20 MB in base64
)

// Claude takes smaller images once a request has many.
const (
	manyImages = 20
	sideOfMany = 2000
)

// A fileID identifies an attachment by where its bytes are, since they never
// change.
type fileID struct {
	first *byte
	size  int
	label string
}

func idOf(a llm.Attachment) fileID {
	id := fileID{size: len(a.Data), label: a.MediaType}
	if len(a.Data) > 0 {
		id.first = &a.Data[0]
	}
	return id
}

// A file is an attachment with the costly things that have been made from it.
type file struct {
	data      []byte
	mediaType string // the true one
	sum       string

	limits    picture.Limits // those that scaled was made for
	scaled    llm.Attachment
	scaledErr error

	textRead bool
	text     string
	textErr  error
}

func (c *conversation) file(a llm.Attachment) *file {
	f := c.files[idOf(a)]
	if f != nil {
		return f
	}
	f = &file{data: a.Data, mediaType: a.MediaType}
	sniffed := llm.Attachment{MediaType: http.DetectContentType(a.Data)}
	if (sniffed.IsImage() || sniffed.IsPDF()) && !strings.HasPrefix(a.MediaType, "text/") {
		f.mediaType = sniffed.MediaType
	}
	if c.files == nil {
		c.files = map[fileID]*file{}
	}
	c.files[idOf(a)] = f
	return f
}

// forgetFiles lets go of the files that are not in messages.
func (c *conversation) forgetFiles(messages []*llm.Message) {
	if len(c.files) == 0 {
		return
	}
	used := map[fileID]bool{}
	for _, m := range messages {
		for _, a := range m.Attachments {
			used[idOf(a)] = true
		}
	}
	maps.DeleteFunc(c.files, func(id fileID, _ *file) bool { return !used[id] })
}

func (f *file) isImage() bool { return llm.Attachment{MediaType: f.mediaType}.IsImage() }

func (f *file) isPDF() bool { return llm.Attachment{MediaType: f.mediaType}.IsPDF() }

func (f *file) digest() string {
	if f.sum == "" {
		f.sum = refused.FileDigest(f.data)
	}
	return f.sum
}

// scale returns the image within limits.
func (f *file) scale(limits picture.Limits) (llm.Attachment, error) {
	if f.limits == limits {
		return f.scaled, f.scaledErr
	}
	f.limits = limits
	f.scaled.MediaType, f.scaled.Data, f.scaledErr = fitPicture(f.data, limits)
	if f.scaledErr != nil && len(f.data) <= limits.Bytes {
		// The host may read what we cannot. If not, it will say so.
		f.scaled = llm.Attachment{MediaType: f.mediaType, Data: f.data}
		f.scaledErr = nil
	}
	return f.scaled, f.scaledErr
}

// pdfText returns as much of the text of a PDF as can be read.
func (f *file) pdfText(read func([]byte) (string, error)) (string, error) {
	if read == nil {
		return "", errors.New("this program cannot extract its text")
	}
	if !f.textRead {
		f.textRead = true
		f.text, f.textErr = read(f.data)
	}
	switch {
	case strings.TrimSpace(f.text) != "":
		return f.text, nil
	case f.textErr == nil:
		return "", errors.New("it holds no text")
	case !bytes.Contains(f.data, []byte("%%EOF")): // with which every PDF ends
		return "", errors.New("the file is damaged or cut short")
	}
	return "", fmt.Errorf("its text cannot be read (%w)", f.textErr)
}

// An imagePlan is how the images of a request are fitted, which depends on how
// many there are.
type imagePlan struct {
	limits  picture.Limits
	skipped int // so many of the oldest are left out
}

// planImages decides what is done to the images of a request that has count of them.
func (c *conversation) planImages(count int) imagePlan {
	v := c.variant
	plan := imagePlan{limits: v.imageLimits}
	if v.mostImages > 0 {
		plan.skipped = max(0, count-v.mostImages)
	}
	if count > manyImages && v.Known.Family == "claude" {
		plan.limits.Side = min(plan.limits.Side, sideOfMany)
	}
	return plan
}

func (c *conversation) countImages(messages []*llm.Message) int {
	count := 0
	for _, m := range messages {
		for _, a := range m.Attachments {
			if c.file(a).isImage() {
				count++
			}
		}
	}
	return count
}

// fitFiles returns a copy of m whose attachments are the images and PDFs that
// the host takes. All other files, or notes about them, follow its text.
func (c *conversation) fitFiles(m *llm.Message, imagesBefore int) *llm.Message {
	fitted := *m
	fitted.Attachments = nil
	var text strings.Builder
	text.WriteString(m.Text)
	for _, a := range m.Attachments {
		f := c.file(a)
		skipped := f.isImage() && imagesBefore < c.images.skipped
		if f.isImage() {
			imagesBefore++
		}

		sent, err := c.fitFile(f, a.Name, skipped)
		switch {
		case err != nil:
			fmt.Fprintf(&text, "\n\n[The file %q is not shown: %v.]", a.Name, err)
		case sent.IsImage(), sent.IsPDF():
			sent.Name = a.Name
			fitted.Attachments = append(fitted.Attachments, sent)
		default:
			fmt.Fprintf(&text, "\n\n<file name=%q>\n%s\n</file>", a.Name, sent.Data)
		}
	}
	fitted.Text = text.String()
	return &fitted
}

// TakesImages reports whether a session's first request would have its images.
func (c *Client) TakesImages() bool { return !c.withTools.Set[NoImages] }

// fitFile returns a file as an image, a PDF or text. The error says why the
// model cannot be shown it.
func (c *conversation) fitFile(f *file, name string, skipped bool) (llm.Attachment, error) {
	v := c.variant
	var none llm.Attachment
	switch {
	case v.hasDigests && v.Set[asNote+f.digest()]:
		return none, errors.New("the provider refused it")
	case f.isPDF():
		return c.fitPDF(f, name)
	case f.isImage() && v.Set[NoImages]:
		if !v.learned[NoImages] {
			c.tell(v.notice(NoImages, "images are replaced by a note, because the model takes none"))
		}
		return none, errors.New("this model takes no images")
	case skipped:
		if !v.learned.hasPrefix(mostImages) {
			c.tell(v.notice(mostImages, fmt.Sprintf("older images are replaced by a note, because the model takes %d at most", v.mostImages)))
		}
		return none, errors.New("there are more images than this model takes")
	case f.isImage():
		scaled, err := f.scale(c.images.limits)
		changed := err == nil && !bytes.Equal(scaled.Data, f.data)
		if changed && !v.learned.hasPrefix(mostSide) {
			c.tell(v.notice(mostSide, fmt.Sprintf("the image %q is scaled down or encoded anew to fit the model, as are any others that need it", name)))
		}
		return scaled, c.tellOfFile(f, name, err)
	case text.SentAsText(f.data):
		return llm.Attachment{Data: f.data}, nil
	}
	return none, c.tellOfFile(f, name, fmt.Errorf("it is of the type %s, which the model cannot read", f.mediaType))
}

func (c *conversation) fitPDF(f *file, name string) (llm.Attachment, error) {
	v := c.variant
	if !v.Set[NoPDFs] && (!v.hasDigests || !v.Set[asText+f.digest()]) {
		return llm.Attachment{MediaType: f.mediaType, Data: f.data}, nil
	}
	text, err := f.pdfText(v.PDFText)
	if err != nil {
		return llm.Attachment{}, c.tellOfFile(f, name, fmt.Errorf("the model does not take this PDF, and %w", err))
	}
	if v.Set[NoPDFs] && !v.learned[NoPDFs] {
		c.tell(v.notice(NoPDFs, "a PDF is sent as its text, because the model takes no PDF here"))
	}
	return llm.Attachment{Data: []byte(text)}, nil
}

// tellOfFile warns that a file is not shown, if there is a reason. It returns
// the reason.
func (c *conversation) tellOfFile(f *file, name string, reason error) error {
	if reason != nil {
		c.tell(c.variant.notice(f.digest(), fmt.Sprintf("the file %q is replaced by a note: %v", name, reason)))
	}
	return reason
}
