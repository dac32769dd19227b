package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/compose/compose/internal/text"
)

// home is where a sandboxed process finds its home folder.
const home = "/run/compose/home"

// system is what every sandboxed process can read. Of /etc it has only what
// programs need, since to root the rest would show keys and password hashes.
var system = sync.OnceValue(func() (paths []string) {
	patterns := strings.Fields("/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store")
	for name := range strings.FieldsSeq(`alternatives ca-certificates crypto-policies fonts gai.conf group host.conf hosts
		ImageMagick-* java* ld.so.* ld-musl-* localtime magic matplotlibrc mime.types nsswitch.conf os-release passwd perl
		pki/ca-trust pki/tls/cert.pem pki/tls/certs protocols python3* R resolv.conf services ssl/cert.pem ssl/certs
		ssl/openssl.cnf terminfo texmf timezone`) {
		patterns = append(patterns, "/etc/"+name)
	}
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern) // the patterns are well formed
		paths = append(paths, found...)
	}
	return paths
})

func inSystem(path string) bool {
	return slices.ContainsFunc(system(), func(folder string) bool { return within(folder, path) })
}

// lastOption ends every list of options. Without it bwrap refuses --hostname
// before it starts anything, so a list that our death cuts short makes no sandbox.
const lastOption = "--unshare-uts"

// isolation returns the options that every sandbox has, but for lastOption.
func isolation() []string {
	args := strings.Fields(`--unshare-user-try --unshare-ipc --unshare-pid --unshare-net --unshare-cgroup-try --hostname localhost
		--die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev --tmpfs /tmp`)
	for _, path := range system() {
		args = append(args, "--ro-bind-try", path, path)
	}
	return args
}

// A bubblewrap is an installed bwrap that is known to work.
type bubblewrap struct {
	path    string
	options []string
}

var working sync.Map // of bubblewrap, by path

// Check returns why no process can be sandboxed here, or nil. Of the paths it needs
// the writable ones, as far as they are known.
func Check(p Paths) error {
	_, err := findBubblewrap(NewView(p))
	return err
}

func findBubblewrap(v *View) (bubblewrap, error) {
	if runtime.GOOS != "linux" {
		return bubblewrap{}, fmt.Errorf("there is no sandbox on %s; run in a Linux container or machine", runtime.GOOS)
	}
	path, found := v.lookPath("bwrap")
	if !found {
		return bubblewrap{}, errors.New("the sandbox needs bwrap on PATH; install the package bubblewrap")
	}
	if known, ok := working.Load(path); ok {
		return known.(bubblewrap), nil
	}
	var output []byte
	var err error
	// Versions before 0.8, and some containers, cannot forbid further user namespaces.
	for _, extra := range [][]string{{"--unshare-user", "--disable-userns"}, nil} {
		b := bubblewrap{path, append(isolation(), extra...)}
		trial := exec.Command(path, append(b.options, lastOption, "/bin/sh", "-c", ":")...)
		trial.Env = []string{}
		output, err = trial.CombinedOutput()
		if err == nil {
			working.Store(path, b)
			return b, nil
		}
	}
	return bubblewrap{}, fmt.Errorf("bubblewrap cannot make a sandbox here (%s); %s", text.Line(fmt.Sprintf("%s %v", output, err), 200), remedy(string(output)))
}

// remedy says what to do about bwrap's failure.
func remedy(output string) string {
	const general = "allow unprivileged user namespaces"
	restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") // most systems have no such setting
	looksLikeAppArmor := strings.Contains(output, "uid map: Permission denied") || strings.Contains(output, "RTM_NEWADDR")
	if !looksLikeAppArmor && strings.TrimSpace(string(restricted)) != "1" {
		return general
	}
	return general + `. On Ubuntu 24.04, let bubblewrap through AppArmor with "sudo apt install apparmor-profiles && ` +
		`sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && ` +
		`sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"`
}

// mounts returns the options that show a process the view and nothing else.
func (v *View) mounts() (args []string) {
	var emptied []string
	if own, err := os.UserHomeDir(); err == nil && inSystem(own) && !slices.Contains(system(), own) && exists(own) && v.nearest(own) == "" {
		args = append(args, "--tmpfs", own)
	}
	for _, path := range slices.Sorted(maps.Keys(v.rules)) { // a folder sorts before what is in it
		info, err := os.Lstat(path)
		if err != nil {
			continue // there is nothing to show or to hide
		}
		switch {
		case v.rules[path] == writable:
			args = append(args, "--bind", path, path)
		case v.rules[path] == readOnly:
			args = append(args, "--ro-bind", path, path)
		case info.IsDir():
			args = append(args, "--tmpfs", path)
			emptied = append(emptied, "--remount-ro", path)
		default:
			args = append(args, "--ro-bind", os.DevNull, path)
		}
	}
	linked := map[string]bool{}
	for _, alias := range slices.Sorted(maps.Keys(v.aliases)) {
		shown := v.nearest(alias) != "" || inSystem(alias)
		for other := range linked {
			shown = shown || within(other, alias)
		}
		if !shown {
			args = append(args, "--symlink", v.aliases[alias], alias)
			linked[alias] = true
		}
	}
	args = append(args, emptied...)
	return append(args, "--remount-ro", "/", "--chdir", v.dir)
}

// reserve makes an empty file at each restricted path that a process could
// otherwise create, since only what exists can be mounted on. It returns those
// that may be removed again: not a database's, which SQLite may take into use.
func (v *View) reserve() (made []string, err error) {
	for path, allowed := range v.rules {
		if allowed == writable || v.access(filepath.Dir(path)) != writable || exists(path) {
			continue
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, os.ErrExist) || errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return made, err
		}
		file.Close()
		if allowed == readOnly {
			made = append(made, path)
		}
	}
	return made, nil
}
