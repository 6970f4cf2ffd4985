package serve

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// releaseStartupPages unmaps the pages of the binary that have been read so far. Initialising the Kubernetes
// libraries touches most of it once, and all of that would stay resident for the life of the process.
// Those that are needed come back from the page cache. Failing costs only that memory.
func releaseStartupPages() {
	binary, _ := os.Executable()
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	var access string
	readOnly := false
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case len(fields) > 1 && !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access)
			readOnly = err == nil && !strings.Contains(access, "w") && strings.HasSuffix(line, " "+binary+"\n")
		case readOnly && len(fields) > 1 && fields[0] == "Anonymous:" && fields[1] == "0":
			// No page of this mapping differs from the file, as one that a loader has relocated would.
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_DONTNEED)
		}
	}
}
