package guards

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"hubsync.dev/hubsync/deploy/local"
	. "hubsync.dev/hubsync/test/testbed"
)

// memoryCap is in KiB. Each input below would take gigabytes if nothing stopped it.
const memoryCap = 512 << 10

// excesses are resources that pass a limit, and the words of their refusal. They read nothing, so templates can have them too.
var excesses = func() map[string]struct{ resources, words string } {
	const item = `{name: %s, forEach: "lists.range(%d)", template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "%[1]s-${item}", namespace: nowhere}, data: {v: "%[3]s"}}}`
	// Each step makes the text 32 times as long.
	grown := func(steps int) string {
		return "${'x'" + strings.Repeat(".replace('x', '"+strings.Repeat("x", 32)+"')", steps) + "}"
	}
	return map[string]struct{ resources, words string }{
		"items":   {fmt.Sprintf(item, "a", 1001, ""), "limit of 1000"},
		"objects": {fmt.Sprintf(item, "a", 1000, "") + ", " + fmt.Sprintf(item, "b", 1000, "") + ", " + fmt.Sprintf(item, "c", 1, ""), "limit of 2000 objects"},
		"size":    {fmt.Sprintf(item, "a", 1, strings.Repeat(grown(4), 2)), "limit"},
		"total":   {fmt.Sprintf(item, "a", 1000, grown(4)), "limit"},
		"text":    {fmt.Sprintf(item, "a", 1, grown(7)), "cost limit"},
		"loops":   {fmt.Sprintf(item, "a", 1, "${string(lists.range(5000).map(a, lists.range(5000).map(b, lists.range(5000))).size())}"), "cost limit"},
		"range":   {fmt.Sprintf(item, "a", 2_000_000_000, ""), "limit"},
	}
}()

// aliasBomb is a ConfigMap of under a kilobyte whose aliases stand for a billion strings.
func aliasBomb() string {
	text := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: bomb}\na0: &a0 " + strings.Repeat("x", 100) + "\n"
	for i := 1; i < 10; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	return text
}

func peakMemory(t *testing.T, p *local.Process) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	Must(t, err)
	peak, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindStringSubmatch(string(status))[1])
	Must(t, err)
	return peak
}

func TestLimitsAreRefusedOnTheClaim(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		refusals := map[string]string{"nesting": "include itself", "aliases": "alias", "decoded": "alias"}
		for name, excess := range excesses {
			extraComposition(s, name, "resources: ["+excess.resources+"]")
			refusals[name] = excess.words
		}
		const nesting = "resources: [{name: again, template: {apiVersion: guards.example.org/v1, kind: XOpen, spec: {compositionRef: {name: $NS-endless}}}}]"
		composeOpen(s, "endless", nesting)
		extraComposition(s, "nesting", nesting)
		s.Hub.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: bomb, namespace: $NS}, data: {all.yaml: %q}}", aliasBomb()))
		extraComposition(s, "aliases", "resources: [{name: all, manifestsFrom: {configMapRef: {name: bomb, namespace: $NS}}}]")
		extraComposition(s, "decoded", `resources: [{name: map, template: {apiVersion: v1, kind: ConfigMap, data: "${fromYAML(spec.p.text)}"}}]`)
		var claims []string
		for name := range refusals {
			extraClaim(s, name, fmt.Sprintf("p: {text: %q}", aliasBomb()))
			claims = append(claims, thingNamed(name))
		}

		s.Compose(claimMap)
		s.Claim("")
		s.Hub.Wait(Claim, Ready)
		for name, words := range refusals {
			s.Hub.Wait(thingNamed(name), `cond.Stalled.status == "True"`)
			s.Hub.Is(thingNamed(name), fmt.Sprintf(`cond.Ready.status == "False" && cond.Ready.message.contains(%q)`, words))
		}
		if made := s.A.List("v1/ConfigMap", "$NS"); len(made) != 1 {
			s.T.Errorf("the member has %d ConfigMaps, and only one claim is within the limits", len(made))
		}
		for _, v := range []View{s.Hub, s.A} {
			if p := v.Process(); p != nil {
				peak := peakMemory(s.T, p)
				if s.T.Logf("the process on %s has taken up to %d MiB", v.Name, peak>>10); peak > memoryCap {
					s.T.Errorf("that is more than %d MiB", memoryCap>>10)
				}
			}
		}
		remove(s, claims...)
	})
}

func TestLargeManifestsArriveOrAreRefusedWithTheirSize(t *testing.T) {
	stage.Each(t, func(s *Scenario) {
		// source makes a hub ConfigMap that holds the manifest of a ConfigMap with this text.
		source := func(name, text string) string {
			s.Hub.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS}, data: {all.yaml: `+
				`"{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, namespace: $NS}, data: {v: '%s'}}"}}`, name, text))
			return fmt.Sprintf("\n- {name: %s, manifestsFrom: {configMapRef: {name: %[1]s, namespace: $NS}}}", name)
		}
		const size = 900_000
		// Together these are more than an API server stores in one object.
		s.Template("resources:" + source("first", strings.Repeat("a", size)) + source("second", strings.Repeat("b", size)))
		s.Hub.Wait(Template, Ready)
		kept := s.A.Is(ConfigMap("second"), fmt.Sprintf(`self.data.v.size() == %d`, size), `self.metadata.annotations.all(k, self.metadata.annotations[k].size() < 300)`)

		random, noise := rand.NewChaCha8([32]byte{}), make([]byte, size*3/4)
		incompressible := func() string {
			_, _ = random.Read(noise)
			return base64.StdEncoding.EncodeToString(noise)
		}
		s.Template("resources:" + source("third", incompressible()) + source("fourth", incompressible()))
		s.Hub.Wait(Template, `cond.Stalled.status == "True"`, `cond.Ready.message.matches("[0-9]+ KiB.*limit")`)
		s.A.Is(ConfigMap("second"), Same(kept))
		remove(s, Template)
	})
}

func TestOfflineCommandsRefuseWithinCaps(t *testing.T) {
	t.Parallel()
	binary, err := Binary()
	Must(t, err)
	type input struct{ command, text, words string }
	inputs := map[string]input{}
	for name, excess := range excesses {
		inputs[name] = input{"render", "{apiVersion: hubsync.dev/v1alpha1, kind: ClusterTemplate, metadata: {name: it}, spec: {resources: [" + excess.resources + "]}}", excess.words}
	}
	const head = "apiVersion: v1\nkind: ConfigMap\ndata: "
	for _, command := range []string{"render", "import"} {
		inputs[command+"-aliases"] = input{command, aliasBomb(), "alias"}
		inputs[command+"-depth"] = input{command, head + strings.Repeat("[", 500) + strings.Repeat("]", 500), "limit of 100 levels"}
		inputs[command+"-document"] = input{command, head + "[" + strings.Repeat("a,", 5<<20) + "]", "limit of 8 MiB"}
		inputs[command+"-file"] = input{command, strings.Repeat("#\n", 17<<20), "limit of 32 MiB"}
	}
	for name, in := range inputs {
		t.Run(name, func(t *testing.T) {
			// The cap on time is in seconds of CPU, which a busy machine does not use up.
			caps := fmt.Sprintf(`ulimit -d %d && ulimit -t 10 && exec "$@"`, memoryCap)
			cmd := exec.CommandContext(t.Context(), "sh", "-c", caps, "sh", binary, in.command, "-f", "-")
			cmd.Stdin = strings.NewReader(in.text)
			out, err := cmd.Output()
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				t.Fatalf("it was not refused: %v, with %d bytes of output", err, len(out))
			}
			if message := string(exit.Stderr); exit.ExitCode() != 1 || len(out) > 0 || len(message) > 1000 || !strings.Contains(message, in.words) {
				t.Errorf("%v, with %d bytes of output; want a short message with %q, got %.1000s", err, len(out), in.words, message)
			}
		})
	}
}
