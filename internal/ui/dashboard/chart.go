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
	Top   float64
	Total amount
	Today day
}

type bar struct {
	Date                time.Time
	Amount              amount
	X, Y, Width, Height float64
}

type spendCache struct {
	mu    sync.Mutex
	chart *chart
	at    time.Time
}

func (d *Dashboard) chart(ctx context.Context) *chart {
	if d.cfg.Ledger == nil {
		return nil
	}
	d.spend.mu.Lock()
	defer d.spend.mu.Unlock()
	if time.Since(d.spend.at) > chartLife {
		// The answer is shared, so one visitor's leaving must not cut it short.
		c, err := readChart(context.WithoutCancel(ctx), d.cfg.Ledger)
		if err != nil {
			d.cfg.Log.WithError(err).Warn("the dashboard cannot show the spend")
		}
		d.spend.chart, d.spend.at = c, time.Now()
	}
	return d.spend.chart
}

func readChart(ctx context.Context, ledger Ledger) (*chart, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	days, err := ledger.Days(ctx, chartDays)
	if err != nil || len(days) == 0 {
		return nil, err
	}
	c := plot(days)
	for i, d := range days {
		doubts, err := ledger.Doubts(ctx, d.Date)
		if err != nil {
			return nil, err
		}
		c.Today = itemise(d, doubts)
		c.Bars[i].Amount = c.Today.amount
		c.Total.add(c.Today.amount)
	}
	return c, nil
}

func plot(days []spend.Day) *chart {
	c, most := &chart{}, 1.0
	for _, day := range days {
		most = max(most, day.USD)
	}
	unit := math.Pow(10, math.Floor(math.Log10(most)))
	c.Top = math.Ceil(most/unit) * unit
	slot := 100 / float64(len(days))
	for i, day := range days {
		height := 100 * day.USD / c.Top
		if day.USD > 0 {
			height = max(height, 1.5)
		}
		c.Bars = append(c.Bars, bar{Date: day.Date, X: (float64(i) + 0.14) * slot, Y: 100 - height, Width: 0.72 * slot, Height: height})
	}
	return c
}
