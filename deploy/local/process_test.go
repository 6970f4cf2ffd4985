package local_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"hubsync.dev/hubsync/deploy/local"
)

// The grandchild echoes one pipe into another, so an echo shows that it lives and the end of the pipe that it is gone.
func TestChildEndsWithItsParentOnly(t *testing.T) {
	if log := os.Getenv("PARENT_LOG"); log != "" {
		beParent(t, log)
	}
	in, toChild, err := os.Pipe()
	must(t, err)
	defer toChild.Close()
	fromChild, out, err := os.Pipe()
	must(t, err)
	defer fromChild.Close()

	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "PARENT_LOG="+filepath.Join(t.TempDir(), "log"))
	parent.ExtraFiles = []*os.File{in, out}
	must(t, parent.Start())
	must(t, in.Close())
	must(t, out.Close())

	lines := bufio.NewReader(fromChild)
	for _, want := range []string{"started\n", "echo\n"} {
		if got, err := lines.ReadString('\n'); got != want {
			t.Fatalf("read %q, %v; want %q", got, err, want)
		}
		if want == "started\n" {
			fmt.Fprintln(toChild, "echo")
		}
	}
	must(t, parent.Process.Kill())
	_ = parent.Wait()
	if rest, err := io.ReadAll(lines); err != nil || len(rest) > 0 {
		t.Errorf("read %q, %v; want the end of the pipe", rest, err)
	}
}

func beParent(t *testing.T, log string) {
	t.Helper()
	in, out := os.NewFile(3, "in"), os.NewFile(4, "out")
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with this goroutine, which must not end the child.
		cmd := exec.CommandContext(t.Context(), "sh", "-c", "exec cat >&3")
		cmd.Stdin, cmd.ExtraFiles = in, []*os.File{out}
		_, err := local.StartProcess(cmd, log)
		done <- err
	}()
	must(t, <-done)
	fmt.Fprintln(out, "started")
	<-t.Context().Done()
}
