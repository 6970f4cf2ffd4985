package config

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func load(t *testing.T, file string, args ...string) (Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "settings.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := HubFlags()
	if err := flags.Parse(append(args, "--config="+path)); err != nil {
		t.Fatal(err)
	}
	return Load(flags)
}

func TestPrecedence(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("HUBSYNC_HUB_NAME", "variable")
	t.Setenv("HUBSYNC_LOG_LEVEL", "warn")
	s, err := load(t, "\ufeff# as Windows saves it\r\nhub-name: file\r\nlog-level: error\r\nworkers: 3\r\n", "--hub-name=flag")
	if err != nil || s.HubName != "flag" || s.LogLevel != "warn" || s.Workers != 3 || !s.LeaderElect || s.MetricsBindAddress != "127.0.0.1:8080" {
		t.Fatalf("got %+v, %v", s, err)
	}
	var out bytes.Buffer
	log, err := s.Logger(&out)
	if err != nil {
		t.Fatal(err)
	}
	log.Info("quiet")
	log.Error(os.ErrNotExist, "loud")
	if !strings.Contains(out.String(), `"msg":"loud"`) || strings.Contains(out.String(), "quiet") {
		t.Errorf("logged %s", &out)
	}
}

func TestBadSettings(t *testing.T) {
	for file, cause := range map[string]string{"wrokers: 3": "wrokers", "workers: many": "workers", "workers: 0": "from 1 to", "hub-name: A/B": "hub-name", "lease-duration: 15": "such as 15s", "lease-duration: 3500ms": "whole seconds", "{": "settings.yaml"} {
		if _, err := load(t, file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v, which should name %s", file, err, cause)
		}
	}
}
