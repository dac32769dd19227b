package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/compose/compose/server"
	"github.com/compose/compose/server/access"
)

// catchHangups sends SIGHUP to a channel, so that it no longer ends the command.
func catchHangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Ignore(syscall.SIGHUP) // which takes it from the command's context
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

// reloadAccess reads the access file again at each hangup, until ctx ends.
func reloadAccess(ctx context.Context, hangups <-chan os.Signal, file *access.File, api *server.Server, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		}
		if err := file.Reload(); err != nil {
			log.Error("the access file is wrong, so the old rules stay", "error", err)
			continue
		}
		api.Reauthenticate()
		log.Info("the access file was read again")
	}
}
