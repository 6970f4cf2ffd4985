package local

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

const (
	loopback = "127.0.0.1"

	// The range lies below the ports that Linux and macOS give to outgoing connections.
	firstPort, portCount = 24000, 2000
)

// Port is a loopback port that no other user of this package, in any process, is given until it is released.
type Port struct {
	Number int
	lock   *flock.Flock
}

// ReservePort finds a free port.
func ReservePort(ctx context.Context) (*Port, error) {
	dir := filepath.Join(os.TempDir(), "hubsync-ports-"+strconv.Itoa(os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for _, offset := range rand.Perm(portCount) {
		p := &Port{Number: firstPort + offset, lock: flock.New(filepath.Join(dir, strconv.Itoa(firstPort+offset)))}
		locked, err := p.lock.TryLock()
		if err != nil {
			return nil, err
		}
		if !locked {
			continue
		}
		if p.vacant(ctx) {
			return p, nil
		}
		if err := p.Release(); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("no port from %d to %d is free on %s", firstPort, firstPort+portCount-1, loopback)
}

func (p *Port) vacant(ctx context.Context) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.Address())
	return err == nil && listener.Close() == nil
}

// Address returns host:port.
func (p *Port) Address() string { return net.JoinHostPort(loopback, strconv.Itoa(p.Number)) }

// Release gives the port back.
func (p *Port) Release() error { return p.lock.Unlock() }
