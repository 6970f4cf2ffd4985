package work

// Signal wakes one loop, which receives from it. Pokes that come while the loop is busy count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been poked.
func NewSignal() Signal { return make(Signal, 1) }

// Poke never blocks.
func (s Signal) Poke() {
	select {
	case s <- struct{}{}:
	default:
	}
}
