package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

const (
	// A result holds a file's contents up to these sizes, and otherwise links to it.
	maxEmbeddedFile  = 64 << 10
	maxEmbeddedMedia = 1 << 20 // an image or a sound
	maxEmbeddedTotal = 2 << 20

	maxFiles = 100 // that a result shows
	// maxRuns bounds the runs that are searched for files. Each answer can start one.
	maxRuns = 1 + maxRounds*maxQuestions

	filePrefix = "compose://runs/"
)

var fileTemplate = &mcp.ResourceTemplate{
	Name:        "exported-file",
	Description: "A file that a run has exported.",
	URITemplate: filePrefix + "{run}/files/{name}",
}

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

type exportedFile struct {
	runner.File
	runID string
}

func (f exportedFile) uri() string {
	// The template matches a name only if all but its unreserved characters are escaped.
	name := strings.ReplaceAll(url.QueryEscape(f.Name), "+", "%20")
	return filePrefix + f.runID + "/files/" + name
}

// fileContents returns the content that stands for the files of this call's runs.
func (c *toolCall) fileContents(ctx context.Context, s *state) ([]mcp.Content, error) {
	files, err := c.exportedFiles(ctx, s)
	if err != nil {
		return nil, err
	}
	var contents []mcp.Content
	room := int64(maxEmbeddedTotal)
	for _, file := range files[:min(len(files), maxFiles)] {
		isImage := slices.Contains(imageTypes, file.MediaType)
		isAudio := strings.HasPrefix(file.MediaType, "audio/") && c.req.ProtocolVersion() >= revisionWithAudio
		isSmall := file.Size <= maxEmbeddedFile || (isImage || isAudio) && file.Size <= maxEmbeddedMedia
		if !c.mayRead() || !isSmall || file.Size > room {
			contents = append(contents, c.referTo(file))
			continue
		}
		room -= file.Size
		data, err := c.worker.Host().File(ctx, file.runID, file.Name)
		if err != nil {
			return nil, err
		}
		switch {
		case isImage:
			contents = append(contents, &mcp.ImageContent{Data: data, MIMEType: file.MediaType})
		case isAudio:
			contents = append(contents, &mcp.AudioContent{Data: data, MIMEType: file.MediaType})
		default:
			contents = append(contents, &mcp.EmbeddedResource{Resource: resourceOf(file.uri(), file.MediaType, data)})
		}
	}
	if len(files) > maxFiles {
		contents = append(contents, &mcp.TextContent{Text: fmt.Sprintf("%d more files were exported.", len(files)-maxFiles)})
	}
	return contents, nil
}

// exportedFiles lists the files of the state's run, and of the runs before it that ended in
// this call's elicitations. Of those with one name it has the latest.
func (c *toolCall) exportedFiles(ctx context.Context, s *state) ([]exportedFile, error) {
	var files []exportedFile
	seen := map[string]bool{}
	add := func(result *runner.Result) {
		for _, file := range result.Files {
			if !seen[file.Name] {
				seen[file.Name] = true
				files = append(files, exportedFile{file, result.RunID})
			}
		}
	}
	add(s.result)
	if s.run.Number == c.FirstRun || !c.mayRead() {
		return files, nil
	}

	host := c.worker.Host()
	earlier, err := host.Runs(ctx, session.RunFilter{Session: c.Session, Before: s.run.Number, Limit: maxRuns})
	if err != nil {
		return nil, err
	}
	for _, run := range earlier {
		if run.Number < c.FirstRun {
			break
		}
		result, err := host.Result(ctx, run.ID)
		if err != nil {
			return nil, err
		}
		add(result)
	}
	return files, nil
}

// referTo returns a link to a file, or else words that name it.
func (c *toolCall) referTo(file exportedFile) mcp.Content {
	about := fmt.Sprintf("The file %s (%d bytes) was exported.", text.Exact(file.Name), file.Size)
	if !c.mayRead() {
		return &mcp.TextContent{Text: fmt.Sprintf("%s To get it takes the right %q.", about, session.CanRead)}
	}
	if c.req.ProtocolVersion() < revisionWithLinks {
		return &mcp.TextContent{Text: about + " It is the resource " + file.uri()}
	}
	return &mcp.ResourceLink{URI: file.uri(), Name: file.Name, MIMEType: file.MediaType, Size: &file.Size}
}

// readFile answers resources/read. Only a principal that may read is offered it.
func (s *service) readFile(ctx context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	uri := req.Params.URI
	runID, escaped, _ := strings.Cut(strings.TrimPrefix(uri, filePrefix), "/files/")
	name, err := url.PathUnescape(escaped)
	if err != nil || name != text.Clean(name) {
		return nil, mcp.ResourceNotFoundError(uri)
	}

	host := s.worker.Host()
	result, err := host.Result(ctx, runID)
	var data []byte
	if err == nil {
		data, err = host.File(ctx, runID, name)
	}
	if errors.Is(err, session.ErrNotFound) {
		return nil, mcp.ResourceNotFoundError(uri)
	}
	if err != nil {
		return nil, s.errorForClient(err)
	}

	mediaType := ""
	for _, file := range result.Files {
		if file.Name == name {
			mediaType = file.MediaType
		}
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{resourceOf(uri, mediaType, data)}}, nil
}

func resourceOf(uri, mediaType string, data []byte) *mcp.ResourceContents {
	if len(data) > 0 && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		return &mcp.ResourceContents{URI: uri, MIMEType: cmp.Or(mediaType, "text/plain"), Text: string(data)}
	}
	if data == nil {
		data = []byte{} // or the resource would have neither text nor blob
	}
	return &mcp.ResourceContents{URI: uri, MIMEType: cmp.Or(mediaType, "application/octet-stream"), Blob: data}
}
