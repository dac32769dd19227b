// Package workspace is the layer type "workspace": the folder in which tools
// work, and the sandbox that keeps their processes in it.
//
// A type that works in one declares [Slot], and finds the run's [*Workspace] as
// its dependency "workspace".
package workspace

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/layers/workspace/internal/sandbox"
	"github.com/compose/compose/spec"
)

// Config is a workspace layer's config.
type Config struct {
	Root       string        `json:"root,omitempty" doc:"The folder to work in. It is never deleted. Default: a private folder for each session."`
	Key        spec.Template `json:"key,omitempty" refs:"inputs" doc:"Sessions with the same key share one folder, which is never deleted."`
	Sandbox    string        `json:"sandbox,omitempty" enum:"required,off" default:"required" doc:"Whether scripts and commands are confined. With off they can do all that you can."`
	Network    bool          `json:"network,omitempty" doc:"Sandboxed processes can reach all that this machine can, its own ports too."`
	Readable   []string      `json:"readable,omitempty" oneOrMany:"true" doc:"Further files and folders that tools can read, and cannot change."`
	Writable   []string      `json:"writable,omitempty" oneOrMany:"true" doc:"Further folders that tools can change, such as a build cache."`
	Limits     Limits        `json:"limits,omitzero" doc:"Bounds on each script and command, with all that it starts."`
	MaxPrivate int           `json:"max_private,omitempty" default:"1000" min:"1" doc:"How many private folders this user's sessions may keep on this machine, all specs together."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{Name: "workspace", Doc: "A folder for tools to work in, with a sandbox.", StateVersion: 1}, build)
}

const slotName = "workspace"

// Slot returns the slot "workspace". It binds by itself and is not required; a
// type that wants otherwise changes the result.
func Slot() compositor.Slot {
	return compositor.Slot{Name: slotName, Doc: "The workspace to work in.", Accepts: reflect.TypeFor[*Layer](), Auto: true}
}

// A Layer is a workspace layer's value.
type Layer struct {
	name   string
	config Config // with absolute paths
	limits sandbox.Limits

	// The same paths as targets name them.
	portableRoot     string
	portableReadable []string
	portableWritable []string
}

var _ optional.FileImporter = (*Layer)(nil)

// Of returns the layer that is bound to a [Slot], or nil.
func Of(b *compositor.Build) *Layer {
	l, _ := b.Dep(slotName).(*Layer)
	return l
}

func build(b *compositor.Build, config *Config) (*Layer, error) {
	l := &Layer{name: b.Name, limits: readLimits(b, config)}
	if config.Root != "" {
		l.portableRoot = b.PortablePath(config.Root)
		config.Root = b.Path(config.Root)
		checkFolder(b, &config.Root)
		refuseTop(b, &config.Root)
		if config.Key != "" {
			b.Errorf(&config.Key, `a workspace has a "root" or a "key", not both; all sessions share a root`)
		}
	}
	for i := range config.Readable {
		l.portableReadable = append(l.portableReadable, b.PortablePath(config.Readable[i]))
		config.Readable[i] = b.Path(config.Readable[i])
		if _, err := os.Stat(config.Readable[i]); err != nil {
			b.Missingf(&config.Readable[i], "cannot read %s: %v", config.Readable[i], errors.Unwrap(err))
		}
		refuseTop(b, &config.Readable[i])
	}
	for i := range config.Writable {
		folder := &config.Writable[i]
		if *folder == "" { // it would stand for the spec's own folder
			b.Errorf(folder, "the name of the folder is empty")
		}
		l.portableWritable = append(l.portableWritable, b.PortablePath(*folder))
		*folder = b.Path(*folder)
		if err := checkWritable(*folder); err != nil {
			b.Errorf(folder, "%v", err)
		} else {
			checkFolder(b, folder)
		}
	}
	checkLinks(b, config)
	l.config = *config
	return l, nil
}

func refuseTop(b *compositor.Build, path *string) {
	if *path == "/" {
		b.Errorf(path, "the whole file system includes /proc, and with it every secret; name the folders that are needed")
	}
}

func (l *Layer) sandboxed() bool { return l.config.Sandbox != "off" }

// ReadablePaths returns the user's files and folders that tools can read in the workspace: those of
// Config.Readable, and Config.Root if it is set. They are absolute.
func (l *Layer) ReadablePaths() []string {
	paths := slices.Clone(l.config.Readable)
	if l.config.Root != "" {
		paths = append(paths, l.config.Root)
	}
	return paths
}

// CheckSandbox returns why no process could start in the workspace on this
// machine. A type that starts any reports that from its constructor.
func (l *Layer) CheckSandbox() error {
	if !l.sandboxed() {
		return nil
	}
	if err := sandbox.Check(sandbox.Paths{Dir: l.config.Root, Writable: l.config.Writable}); err != nil {
		return fmt.Errorf(`%w, or accept the risk with "sandbox: off" in the workspace layer`, err)
	}
	return nil
}

// Describe tells a model what a process in the workspace can and cannot do.
func (l *Layer) Describe() string {
	places := strings.Join(append([]string{"the workspace"}, l.portableWritable...), ", ")
	sandboxed := "Only " + places + ", ~ and /tmp can be written to, and each script has a /tmp of its own."
	switch {
	case !l.sandboxed():
		return ""
	case l.config.Network:
		return sandboxed
	}
	return sandboxed + " There is no network, and a server can be reached only from the script that started it."
}

// Explain says where tools work and what their processes can reach.
func (l *Layer) Explain() compositor.Explanation {
	notes := []string{"works in a private folder for each session", "processes are sandboxed, with no network"}
	if l.config.Root != "" {
		notes[0] = "works in " + l.config.Root
	} else if l.config.Key != "" {
		notes[0] = fmt.Sprintf("works in a folder shared under the key %q", l.config.Key)
	}
	if !l.sandboxed() {
		notes[1] = "processes are not sandboxed: they can do all that you can"
	} else if l.config.Network {
		notes[1] = "processes are sandboxed, and can reach any host"
	}
	for _, path := range l.config.Readable {
		notes = append(notes, "can also read "+path)
	}
	for _, path := range l.config.Writable {
		notes = append(notes, "can also change "+path)
	}
	if limits := describeLimits(l.limits); limits != "" {
		notes = append(notes, "a script or a command has at most "+limits)
	}
	return compositor.Explanation{Notes: notes}
}
