package composer

import (
	"testing"

	"hubsync.dev/hubsync/sync/manifest"
)

func TestADraftThatHasEndedStaysEnded(t *testing.T) {
	older, own := []byte("older"), []byte("own")
	for name, c := range map[string]struct {
		meanwhile   *status
		draft, want []byte
		refused     bool
	}{
		"still heard":             {meanwhile: &status{draft: older}, want: older},
		"replaced":                {meanwhile: &status{draft: older}, draft: own, want: own},
		"written":                 {},
		"written, and a new one":  {draft: own, want: own},
		"withdrawn":               {meanwhile: &status{refused: true}, refused: true},
		"withdrawn, and no other": {meanwhile: &status{refused: true}, draft: own, refused: true},
		"of a predecessor":        {meanwhile: &status{uid: "former", draft: older, refused: true}},
	} {
		t.Run(name, func(t *testing.T) {
			var composer Composer
			id := manifest.ID{Name: "a"}
			if c.meanwhile != nil {
				composer.unwritten.Store(id, c.meanwhile)
			}
			composer.keep(id, &status{draft: older}, c.draft) // the pass began while the older draft was heard
			if got := composer.loadUnwritten(id); string(got.draft) != string(c.want) || got.refused != c.refused {
				t.Errorf("the draft is %q and refused is %t, want %q and %t", got.draft, got.refused, c.want, c.refused)
			}
		})
	}
}
