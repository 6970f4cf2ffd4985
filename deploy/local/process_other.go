//go:build unix && !linux

package local

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

// startTied starts a shell beside the child. It reads a pipe that closes when this process ends, and then kills the child.
func startTied(cmd *exec.Cmd) (release func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	guard := exec.Command("/bin/sh", "-c", `read -r child && { read -r _; kill -9 "$child"; }`)
	guard.SysProcAttr = cmd.SysProcAttr
	pipe, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	release = func() {
		_ = guard.Process.Kill()
		_ = guard.Wait()
	}
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	if _, err := fmt.Fprintln(pipe, cmd.Process.Pid); err != nil {
		release()
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return release, nil
}
