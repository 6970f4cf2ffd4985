package serve

import (
	"os"
	"runtime"
	"runtime/debug"
)

const agentGCPercent = 40

// saveMemory tunes the runtime for an agent. One runs on every member, so its memory counts for more
// than the little time that it spends collecting.
func saveMemory(pprofAddress string) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(agentGCPercent)
	}
	if pprofAddress == "" || pprofAddress == "0" {
		// Nobody can read the heap profile, whose table would fill up all the same.
		runtime.MemProfileRate = 0
	}
}
