package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"hubsync.dev/hubsync/sync/manifest"
)

// Loss is a sort of thing that hubsync cannot carry over.
type Loss string

// The losses.
const (
	LossFunctions   Loss = "functions"
	LossEnvironment Loss = "environment"
	LossObjects     Loss = "objects"
	LossReferences  Loss = "references"
	LossConnection  Loss = "connection-details"
	LossRevisions   Loss = "revisions"
	LossCredentials Loss = "credentials"
	LossFields      Loss = "fields"
	LossKinds       Loss = "kinds"
)

// Losses lists every Loss.
func Losses() []Loss {
	return []Loss{LossFunctions, LossEnvironment, LossObjects, LossReferences, LossConnection, LossRevisions, LossCredentials, LossFields, LossKinds}
}

// maxProblems is how many problems an error lists.
const maxProblems = 50

const memberHint = "To leave composing to Crossplane on the members, import with --composed-by=Member, which sets composedBy: Member."

// report gathers what an import has to say.
type report struct {
	notes, problems []string
	// refused are the losses that would have to be allowed.
	refused []string
	// unsupported is true if a problem is a limit of hubsync's, not a fault of the input.
	unsupported bool
}

func (r *report) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	lines := slices.Clone(r.problems[:min(len(r.problems), maxProblems)])
	if more := len(r.problems) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if len(r.refused) > 0 {
		lines = append(lines, "To import without what cannot be carried over, pass --allow-loss="+strings.Join(r.refused, ",")+".")
	}
	if r.unsupported {
		lines = append(lines, memberHint)
	}
	return errors.New(strings.Join(lines, "\n"))
}

// site is a place in the input.
type site struct {
	run  *run
	doc  *Document
	ref  manifest.Ref
	path string
}

// at gives a field below s.
func (s site) at(format string, args ...any) site {
	s.path = strings.Trim(s.path+"."+fmt.Sprintf(format, args...), ".")
	return s
}

func (s site) describe(format string, args []any) string {
	text := s.doc.Position() + ": " + strings.TrimSpace(s.ref.String()) + ": "
	if s.path != "" {
		text += s.path + ": "
	}
	return text + fmt.Sprintf(format, args...)
}

func (s site) note(format string, args ...any) {
	s.run.notes = append(s.run.notes, s.describe(format, args))
}

// fail reports a fault of the input.
func (s site) fail(format string, args ...any) {
	s.run.problems = append(s.run.problems, s.describe(format, args))
}

// refuse reports something that hubsync cannot do, and that cannot be left out.
func (s site) refuse(format string, args ...any) {
	s.run.unsupported = true
	s.fail(format, args...)
}

// lose reports something that the caller goes on without.
func (s site) lose(loss Loss, format string, args ...any) {
	if slices.Contains(s.run.AllowLoss, loss) {
		s.note(format+" (loss allowed: %s)", append(args, loss)...)
		return
	}
	if !slices.Contains(s.run.refused, string(loss)) {
		s.run.refused = append(s.run.refused, string(loss))
	}
	s.refuse(format+" (loss: %s)", append(args, loss)...)
}
