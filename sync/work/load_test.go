package work

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestTurns(t *testing.T) {
	const tick = 10 * time.Millisecond
	for name, c := range map[string]struct {
		// write is made at each tick, for a second before the status is due and for lasting after.
		write   func(*Load)
		lasting time.Duration
		wait    func(*Load, context.Context, time.Time)
		want    time.Duration
	}{
		"a report when idle":          {func(*Load) {}, 0, (*Load).BeforeReport, 0},
		"a report after deliveries":   {(*Load).Delivered, time.Second, (*Load).BeforeReport, time.Second + reportLull},
		"a report among reports":      {(*Load).Reported, time.Second, (*Load).BeforeReport, 0},
		"a report under endless load": {(*Load).Delivered, time.Minute, (*Load).BeforeReport, reportLimit},
		"a record when idle":          {func(*Load) {}, 0, (*Load).BeforeRecord, recordDelay},
		"a record after reports":      {(*Load).Reported, time.Second, (*Load).BeforeRecord, time.Second + recordLull},
		"a record under endless load": {(*Load).Delivered, time.Minute, (*Load).BeforeRecord, recordLimit},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				load, due := &Load{}, time.Now().Add(time.Second)
				go func() {
					for !time.Now().After(due.Add(c.lasting)) {
						c.write(load)
						time.Sleep(tick)
					}
				}()
				time.Sleep(time.Until(due))
				c.wait(load, t.Context(), due)
				if waited := time.Since(due); waited != c.want {
					t.Errorf("waited %s, not %s", waited, c.want)
				}
				time.Sleep(c.lasting + time.Second)
			})
		})
	}
}
