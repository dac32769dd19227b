// Package pdfium gets the text of a PDF from PDFium, which runs in WebAssembly.
// Each file has an instance of its own, which can reach no file and no network.
package pdfium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	pdfiumerrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"

	"github.com/compose/compose/internal/doctype"
)

const (
	maxPages    = 100_000
	maxText     = 64 << 20
	maxPageTime = 30 * time.Second
	maxFileTime = 5 * time.Minute
	// samples is how many of a page's characters are checked for a known meaning.
	samples = 16
)

var errTrapped = fmt.Errorf("it is damaged, or takes more than the limit of %d MiB of memory", maxMemory>>20)

// A Page is the text of one page, in the order in which it is drawn.
type Page struct {
	Text string
	// Unmapped says that most of its characters have fonts which do not tell what
	// they mean. Text then has their codes, which may or may not be the right letters.
	Unmapped bool
}

// Pages reads a PDF, and is safe for concurrent use. If a page cannot be read, the
// others are returned beside the error, with an empty one in its place.
func Pages(ctx context.Context, data []byte) ([]Page, error) {
	instance, err := sharedEngine().newInstance(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", doctype.ErrUnfinished, err)
	}
	// Closing it in good order would run more of its code, which may be stuck.
	kill := sync.OnceFunc(func() { _ = instance.Kill() })
	defer kill()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	fileTimer := time.AfterFunc(maxFileTime, func() { cancel(fmt.Errorf("it took longer than %v", maxFileTime)) })
	defer fileTimer.Stop()
	pageTimer := time.AfterFunc(maxPageTime, func() { cancel(fmt.Errorf("a page took longer than %v", maxPageTime)) })
	defer pageTimer.Stop()
	stop := context.AfterFunc(ctx, kill)
	defer stop()

	pages, err := readPages(instance, data, func() { pageTimer.Reset(maxPageTime) })
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", doctype.ErrUnfinished, context.Cause(ctx))
	}
	return pages, err
}

func readPages(instance pdfium.Pdfium, data []byte, beforePage func()) ([]Page, error) {
	opened, err := instance.OpenDocument(&requests.OpenDocument{File: &data})
	if err != nil {
		return nil, whyNotOpened(err)
	}
	count, err := instance.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return nil, errTrapped
	}
	if count.PageCount > maxPages {
		return nil, fmt.Errorf("it has more than the limit of %d pages", maxPages)
	}

	var pages []Page
	var damage error // of the first page that has any
	size := 0
	for index := range count.PageCount {
		beforePage()
		page, err := readPage(instance, opened.Document, index)
		if errors.Is(err, pdfiumerrors.ErrPage) {
			damage = cmp.Or(damage, fmt.Errorf("page %d is damaged", index+1))
		} else if err != nil {
			return pages, fmt.Errorf("from page %d on, %w", index+1, errTrapped)
		}
		size += len(page.Text)
		if size > maxText {
			return nil, fmt.Errorf("its text is larger than the limit of %d MiB", maxText>>20)
		}
		pages = append(pages, page)
	}
	return pages, damage
}

func whyNotOpened(err error) error {
	switch {
	case errors.Is(err, pdfiumerrors.ErrPassword):
		return errors.New("it needs a password; save a copy without one")
	case errors.Is(err, pdfiumerrors.ErrSecurity):
		return errors.New("it is encrypted with a certificate or in an unknown way; save a copy without encryption")
	case errors.Is(err, pdfiumerrors.ErrFormat), errors.Is(err, pdfiumerrors.ErrFile):
		return errors.New("it is a damaged PDF, or one that is cut short")
	}
	return errTrapped
}

func readPage(instance pdfium.Pdfium, document references.FPDF_DOCUMENT, index int) (Page, error) {
	loaded, err := instance.FPDF_LoadPage(&requests.FPDF_LoadPage{Document: document, Index: index})
	if err != nil {
		return Page{}, err
	}
	layer, err := instance.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: requests.Page{ByReference: &loaded.Page}})
	if err != nil {
		return Page{}, err
	}
	page, err := readText(instance, layer.TextPage)
	if err != nil {
		return Page{}, err
	}
	_, err = instance.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: layer.TextPage})
	if err != nil {
		return Page{}, err
	}
	_, err = instance.FPDF_ClosePage(&requests.FPDF_ClosePage{Page: loaded.Page})
	return page, err
}

func readText(instance pdfium.Pdfium, layer references.FPDF_TEXTPAGE) (Page, error) {
	characters, err := instance.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: layer})
	if err != nil || characters.Count <= 0 {
		return Page{}, err
	}
	all, err := instance.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: layer, Count: characters.Count})
	if err != nil {
		return Page{}, err
	}
	unmapped := 0
	for i := range samples {
		check, err := instance.FPDFText_HasUnicodeMapError(&requests.FPDFText_HasUnicodeMapError{TextPage: layer, Index: i * characters.Count / samples})
		if err != nil {
			return Page{}, err
		}
		if check.HasUnicodeMapError {
			unmapped++
		}
	}
	return Page{Text: strings.Map(dropControls, all.Text), Unmapped: unmapped > samples/2}, nil
}

// dropControls leaves "\n" of each "\r\n". It also joins a word that is split over two
// lines, where PDFium has put U+FFFE or U+0002 for the hyphen.
func dropControls(r rune) rune {
	if r == '\ufffe' || r < ' ' && r != '\n' && r != '\t' {
		return -1
	}
	return r
}
