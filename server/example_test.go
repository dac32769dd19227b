package server_test

import (
	"log"
	"net/http"
	"os"

	"github.com/compose/compose/server"
	"github.com/compose/compose/worker"
)

// The API and the inbox go under a prefix in a program's own mux.
func ExampleNew() {
	var w *worker.Worker // from worker.New
	mux := http.NewServeMux()

	api, err := server.New(w, server.Config{Token: os.Getenv("AGENTS_TOKEN"), Hosts: []string{"shop.example.com"}})
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/agents/", http.StripPrefix("/agents", api))
}
