package dashboard

import (
	"context"
	"math"
	"sync"
	"time"

	"ralph/internal/server/spend"
)

const (
	chartDays = 30
	// chartLife spares Redis a request for each day from every open page, every few seconds.
	chartLife = 10 * time.Second
)

// chart is the spend per day. Its measures are percentages of the plot, which can so take any size.
type chart struct {
	Bars []bar
	// Top is the amount at the top of the plot.
	Top, Today, Total float64
}

type bar struct {
	spend.Day
	X, Y, Width, Height float64
}

type spendCache struct {
	mu    sync.Mutex
	chart *chart
	at    time.Time
}

func (d *Dashboard) chart(ctx context.Context) *chart {
	if d.cfg.Spend == nil {
		return nil
	}
	d.spend.mu.Lock()
	defer d.spend.mu.Unlock()
	if time.Since(d.spend.at) > chartLife {
		// The answer is shared, so one visitor's leaving must not cut it short.
		days, err := d.cfg.Spend(context.WithoutCancel(ctx), chartDays)
		if err != nil {
			d.cfg.Log.WithError(err).Warn("the dashboard cannot show the spend")
		}
		d.spend.chart, d.spend.at = plot(days), time.Now()
	}
	return d.spend.chart
}

func plot(days []spend.Day) *chart {
	if len(days) == 0 {
		return nil
	}
	c, most := &chart{Today: days[len(days)-1].USD}, 1.0
	for _, day := range days {
		c.Total, most = c.Total+day.USD, max(most, day.USD)
	}
	unit := math.Pow(10, math.Floor(math.Log10(most)))
	c.Top = math.Ceil(most/unit) * unit
	slot := 100 / float64(len(days))
	for i, day := range days {
		height := 100 * day.USD / c.Top
		if day.USD > 0 {
			height = max(height, 1.5)
		}
		c.Bars = append(c.Bars, bar{Day: day, X: (float64(i) + 0.14) * slot, Y: 100 - height, Width: 0.72 * slot, Height: height})
	}
	return c
}
