package compositor

import "context"

// A DocumentReader returns the text of a PDF, a notebook, or a Word, PowerPoint or
// Excel file. The name may be empty. It is called concurrently, and may be called
// several times for one file. If only a part can be read, it returns that part beside
// the error. An error reads as a reason, such as "it needs a password".
type DocumentReader func(ctx context.Context, name string, data []byte) (string, error)

// WithDocumentReader returns r with a reader for the documents that are attached to
// messages and results, or that a layer opens. With none, they count as binary files.
func (r Registry) WithDocumentReader(read DocumentReader) Registry {
	r.documents = read
	return r
}

// DocumentReader returns that of the plan's registry, which may be nil.
func (p *Plan) DocumentReader() DocumentReader { return p.documents }

// DocumentReader returns that of the registry, which may be nil.
func (b *Build) DocumentReader() DocumentReader { return b.resolver.registry.documents }
