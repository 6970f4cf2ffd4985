// Package problem holds the error that is meant for a condition: a reason, a message and when to try again.
package problem

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// ErrPending means that the answer is on its way, and that whoever asked will be woken. It is not reported.
var ErrPending = errors.New("not known yet")

// maxMessage bounds a message, as many of them share one status.
const maxMessage = 1000

// Problem is a fault that users should see.
type Problem struct { //nolint:errname // it is data for a condition as much as an error
	Reason  string
	Message string
	// Retry is when to look again. Zero means that only a change, which a watch reports, can help.
	Retry time.Duration
}

func (p *Problem) Error() string { return p.Message }

// New returns a Problem that only a change can mend.
func New(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: Clip(fmt.Sprintf(format, args...))}
}

// After returns a copy of p that is tried again after d.
func (p *Problem) After(d time.Duration) *Problem {
	return &Problem{Reason: p.Reason, Message: p.Message, Retry: d}
}

// From returns the Problem in err, with the context that err adds. Any other error gets
// the given reason, and is tried again soon.
func From(err error, reason string) *Problem {
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return &Problem{Reason: p.Reason, Message: Clip(err.Error()), Retry: p.Retry}
	}
	return New(reason, "%s", Steady(err)).After(time.Second)
}

// Clip shortens a message that is too long for a status, keeping both ends.
func Clip(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage*2/3]+" ... "+message[len(message)-maxMessage/4:], "")
}

// Sooner returns the shorter of two delays, where zero means never.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

// List joins the first few names for a message.
func List(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

var localPort = regexp.MustCompile(`[^\s]+:\d+->`)

// Steady gives an error's text without the local port, which differs each time and would make each retry a status write.
func Steady(err error) string { return localPort.ReplaceAllString(err.Error(), "") }
