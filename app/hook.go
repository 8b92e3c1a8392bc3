package app

import (
	"context"
	"time"
)

// hookMemory is how long an answer about the App's webhook is good for.
const hookMemory = 10 * time.Minute

// HasWebhook reports whether GitHub has an address to send the App's events to, such as the press of a button.
func (a *App) HasWebhook(ctx context.Context) (bool, error) {
	const path = "app/hook/config"
	if a.refusals.within(path, featureMemory) {
		return false, nil
	}
	if seen := a.hookSeen.Load(); seen != nil && time.Since(*seen) < hookMemory {
		return true, nil
	}
	hook, err := get[struct {
		URL string `json:"url"`
	}](ctx, a.asApp(), path)
	switch {
	case optional(err) != nil:
		return false, doing(err, "reading the address of the App's webhook")
	case hook.URL == "" || hook.URL == placeholderHook:
		a.refusals.add(path, "")
		return false, nil
	}
	a.hookSeen.Store(new(time.Now()))
	return true, nil
}
