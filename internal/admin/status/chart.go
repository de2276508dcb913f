package status

import (
	"fmt"
	"time"
)

const (
	// chartHeight is in the units of the SVG's viewBox, where a minute is 10 wide.
	chartHeight = 100
	// leastMinutes is the span of a chart with no older calls.
	leastMinutes = 15
)

type chart struct {
	Minutes, Peak int
	Bars          []bar
}

// bar is a minute's calls, stacked.
type bar struct {
	X      int
	Title  string
	Pieces []piece
}

type piece struct {
	Class     string
	Y, Height float64
}

func newChart(minutes []minute) (c chart) {
	for len(minutes) > leastMinutes && minutes[0].Allowed+minutes[0].Refused == 0 {
		minutes = minutes[1:]
	}
	c.Minutes = len(minutes)
	for _, m := range minutes {
		c.Peak = max(c.Peak, m.Allowed+m.Refused)
	}
	// One refusal must show beside thousands of calls, so each piece gets a floor.
	const floor, room = 2, chartHeight - 3*2
	for i, m := range minutes {
		b, y := bar{X: i*10 + 1}, float64(chartHeight)
		for j, n := range []int{m.Allowed - m.Retried, m.Retried, m.Refused} {
			if n > 0 {
				height := max(floor, float64(room*n*10/c.Peak)/10)
				y -= height
				b.Pieces = append(b.Pieces, piece{[]string{"allowed", "retried", "refused"}[j], y, height})
			}
		}
		if b.Pieces != nil {
			b.Title = fmt.Sprintf("%s: %d allowed (%d retried), %d refused", time.Unix(m.number*60, 0).UTC().Format("15:04 MST"), m.Allowed, m.Retried, m.Refused)
			c.Bars = append(c.Bars, b)
		}
	}
	return c
}
