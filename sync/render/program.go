package render

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// MaxObjects is the most objects that one composite may have.
const MaxObjects = 2000

// Error is a fault in one field of a composition.
type Error struct {
	Resource, Field string
	Err             error
}

func (e *Error) Error() string { return e.Resource + ": " + e.Field + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Program is a compiled composition.
type Program struct{}

// Check checks a composition against its definition.
func Check(*v1alpha1.Content, Types) error { return errors.ErrUnsupported }

// Compile compiles a composition.
func Compile(*v1alpha1.Content) (*Program, error) { return nil, errors.ErrUnsupported }

// PackManifests gives the stored form of the YAML of a manifestsFrom.
func PackManifests([]byte) ([]byte, error) { return nil, errors.ErrUnsupported }

// Kinds lists the kinds that the program can render.
func (p *Program) Kinds() []schema.GroupVersionKind { return nil }

// Render renders the objects of a composite.
func (p *Program) Render(Input) (*Output, error) { return nil, errors.ErrUnsupported }

// Summarize gives the status and connection details.
func (p *Program) Summarize(Input, *Output) (Summary, error) { return Summary{}, errors.ErrUnsupported }

// Observes says whether rendering another resource reads this one.
func (p *Program) Observes(string) bool { return false }

// Ready says whether an object that exists is ready.
func (o *Object) Ready(func() map[string]any) (ready bool, message string) { return false, "" }
