package pdfium

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	maxMemory    = 512 << 20 // of one instance, the file included
	wasmPageSize = 64 << 10
	maxInstances = 4 // further readers wait for their turn
	maxLockWait  = time.Minute
)

// An engine is the compiled module, which all readers in a process share.
type engine struct {
	ready chan struct{} // closed once the other fields are set
	pool  pdfium.Pool
	err   error
}

// sharedEngine starts to compile the module. That takes seconds unless it is in the
// cache, so it goes on in the background if its first caller gives up.
var sharedEngine = sync.OnceValue(func() *engine {
	e := &engine{ready: make(chan struct{})}
	go func() {
		defer close(e.ready)
		e.err = withCache(cacheFolder(), func(cache wazero.CompilationCache) (err error) {
			e.pool, err = newPool(cache)
			return err
		})
	}()
	return e
})

// newInstance returns a PDFium with a fresh memory of its own.
func (e *engine) newInstance(ctx context.Context) (pdfium.Pdfium, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-e.ready:
	}
	if e.err != nil {
		return nil, e.err
	}
	return e.pool.GetInstanceWithContext(ctx)
}

// cacheFolder returns where the compiled module is kept, or "" if there is no such place.
func cacheFolder() string {
	cache := os.Getenv("XDG_CACHE_HOME")
	if !filepath.IsAbs(cache) {
		cache, _ = os.UserCacheDir() // it is empty if that fails
	}
	if cache == "" {
		return ""
	}
	return filepath.Join(cache, "compose", "pdfium")
}

// withCache calls compile with the cache in folder. If that cannot be used, it passes nil.
func withCache(folder string, compile func(wazero.CompilationCache) error) error {
	if folder == "" {
		return compile(nil)
	}
	cache, err := wazero.NewCompilationCacheWithDir(folder)
	if err != nil {
		return compile(nil)
	}
	// Of processes that start together, one compiles and the others wait for its file.
	ctx, cancel := context.WithTimeout(context.Background(), maxLockWait)
	defer cancel()
	lock := flock.New(filepath.Join(folder, "lock"))
	_, _ = lock.TryLockContext(ctx, 50*time.Millisecond) // without the lock, work is only done twice
	defer lock.Close()

	if compile(cache) == nil {
		return nil
	}
	// A damaged file is written anew. If the folder cannot be written, the first attempt
	// has left the module in the cache's memory.
	removeFiles(folder)
	if compile(cache) == nil {
		return nil
	}
	return compile(nil)
}

// removeFiles empties the cache's subfolders, as far as it may.
func removeFiles(folder string) {
	versions, _ := os.ReadDir(folder)
	for _, version := range versions {
		files, _ := os.ReadDir(filepath.Join(folder, version.Name()))
		for _, file := range files {
			_ = os.Remove(filepath.Join(folder, version.Name(), file.Name()))
		}
	}
}

func newPool(cache wazero.CompilationCache) (pdfium.Pool, error) {
	config := wazero.NewRuntimeConfig()
	if interpret {
		config = wazero.NewRuntimeConfigInterpreter()
	}
	config = config.
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
		WithMemoryLimitPages(maxMemory / wasmPageSize).
		WithCloseOnContextDone(true).
		WithCompilationCache(cache)
	return webassembly.Init(webassembly.Config{
		Context:       experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0)),
		MaxTotal:      maxInstances,
		MaxIdle:       maxInstances,
		RuntimeConfig: config,
		FSConfig:      wazero.NewFSConfig(), // empty; the library's default is the whole disk
		Stdout:        io.Discard,
		Stderr:        io.Discard,
	})
}
