package setup

import (
	"context"
	"os"
	"os/exec"
	"runtime"
)

// Browser returns the function that opens a page for the person at this terminal, or nil if there is no way to.
func Browser(ctx context.Context) func(url string) error {
	program := os.Getenv("BROWSER")
	switch {
	case program != "":
	case os.Getenv("SSH_CONNECTION") != "":
		return nil
	case runtime.GOOS == "darwin":
		program = "open"
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		program = "xdg-open"
	default:
		return nil
	}
	return func(url string) error {
		// The program may be the browser itself, which must outlive setup.
		cmd := exec.CommandContext(context.WithoutCancel(ctx), program, url)
		if err := cmd.Start(); err != nil {
			return err
		}
		return cmd.Process.Release()
	}
}
