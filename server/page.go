package server

import (
	"embed"
	"net/http"
	"net/url"
	"path"
	"strings"
)

//go:embed inbox
var inbox embed.FS

// inboxTypes has the media types of the inbox's files. The system's own table
// may be wrong about them.
var inboxTypes = map[string]string{
	".html": "text/html",
	".js":   "text/javascript",
	".css":  "text/css",
	".txt":  "text/plain",
	".svg":  "image/svg+xml",
}

// getInboxPage serves the page at the root. All its links are relative, so under
// a prefix its address has to end in a slash.
func getInboxPage(w http.ResponseWriter, r *http.Request) error {
	sent, err := url.ParseRequestURI(r.RequestURI)
	if err == nil && sent.Path != "" && !strings.HasSuffix(sent.Path, "/") {
		w.Header().Set("Location", "./"+path.Base(sent.EscapedPath())+"/")
		w.WriteHeader(http.StatusTemporaryRedirect)
		return nil
	}
	return sendInboxFile(w, "index.html")
}

func getInboxFile(w http.ResponseWriter, r *http.Request) error {
	return sendInboxFile(w, r.PathValue("name"))
}

func sendInboxFile(w http.ResponseWriter, name string) error {
	data, err := inbox.ReadFile("inbox/" + name)
	mediaType := inboxTypes[path.Ext(name)]
	if err != nil || mediaType == "" {
		return errNoRoute
	}
	return send(w, http.StatusOK, mediaType+"; charset=utf-8", data)
}
