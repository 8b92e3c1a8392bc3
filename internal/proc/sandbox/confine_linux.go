package sandbox

import (
	"errors"
	"fmt"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Versions of the kernel's Landlock interface.
const (
	abiRefer   = 2
	abiSignals = 6
)

// Available returns why this machine cannot confine commands, or nil.
func Available() error {
	if _, err := ll.LandlockGetABIVersion(); err != nil {
		return fmt.Errorf("this kernel offers no Landlock, which needs Linux 5.13 or later with landlock in its lsm= list: %w", err)
	}
	return nil
}

// ScopesSignals reports whether the kernel keeps confined commands from signalling other processes.
func ScopesSignals() bool { return abi() >= abiSignals }

// MovesFiles reports whether the kernel lets confined commands move a file to another directory.
func MovesFiles() bool { return abi() >= abiRefer }

func abi() int {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
}

// ConfineThread confines the calling thread, and all that it starts, for good: no capabilities, no new privileges and
// only the policy's paths. The caller must have locked its goroutine to the thread, and must never unlock it.
func (p *Policy) ConfineThread() error {
	if err := Available(); err != nil {
		return err
	}
	// Landlock knows ports but no hosts, so the network is left to a namespace.
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: landlock.V9.Scoped}.BestEffort()
	ruleset, flags, err := config.NewRulesetFD(p.rules()...)
	if err != nil {
		return fmt.Errorf("building the Landlock rules: %w", err)
	}
	defer unix.Close(ruleset)
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	// This also fails if best effort came to nothing, for then there is no ruleset.
	if err := ll.LandlockRestrictSelf(ruleset, flags); err != nil {
		return fmt.Errorf("entering Landlock: %w", err)
	}
	return nil
}

// rules leaves out the paths that are missing, or that this user cannot reach anyway.
func (p *Policy) rules() []landlock.Rule {
	var rules []landlock.Rule
	add := func(paths []string, forDir, forFile func(...string) landlock.FSRule, finish func(landlock.FSRule) landlock.FSRule) {
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				rules = append(rules, finish(forDir(path)).IgnoreIfMissing())
			} else if err == nil {
				rules = append(rules, finish(forFile(path)).IgnoreIfMissing())
			}
		}
	}
	add(p.Read, landlock.RODirs, landlock.ROFiles, landlock.FSRule.WithResolveUnix)
	add(p.Write, writableDirs, landlock.RWFiles, func(r landlock.FSRule) landlock.FSRule {
		return r.WithResolveUnix().WithIoctlDev()
	})
	return append(rules, landlock.PathAccess(ll.AccessFSReadDir, p.List...).IgnoreIfMissing())
}

// writableDirs also allows moving files between directories, where the kernel can. Asking an older one for that
// would make the library confine nothing.
func writableDirs(paths ...string) landlock.FSRule {
	if abi() < abiRefer {
		return landlock.RWDirs(paths...)
	}
	return landlock.RWDirs(paths...).WithRefer()
}

func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	for capability := range uintptr(64) {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		// EINVAL follows the last capability. EPERM means that this process may not shrink its bounding set, which
		// is harmless: under no_new_privs nothing can be gained from it.
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
			break
		} else if err != nil {
			return err
		}
	}
	// Emptying the permitted and inheritable sets empties the ambient one too.
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}
