package main

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"

	"github.com/compose/compose/cmd/compose/internal/attach"
	"github.com/compose/compose/internal/charset"
	"github.com/compose/compose/llm"
)

// attachFlags are the flags that send files with a prompt.
type attachFlags struct {
	paths    []string
	encoding string
}

func (f *attachFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.paths, "attach", nil, "send a `FILE` with the prompt: text, an image, a PDF, a Word, PowerPoint or Excel file, or a notebook")
	f.registerEncoding(cmd)
}

func (f *attachFlags) registerEncoding(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.encoding, "encoding", "", "the `NAME` of the encoding of attached text that is not UTF-8, such as windows-1252 or gbk")
}

func (f *attachFlags) lookUpEncoding() (encoding.Encoding, error) {
	saved, err := charset.Lookup(f.encoding)
	if err != nil {
		return nil, badRequest("--encoding: %w", err)
	}
	return saved, nil
}

func (f *attachFlags) read() ([]llm.Attachment, error) {
	saved, err := f.lookUpEncoding()
	if err != nil {
		return nil, err
	}
	files, err := attach.ReadAs(saved, os.Open, f.paths...)
	if err != nil {
		return nil, badRequest("--attach: %w", err)
	}
	return files, nil
}
